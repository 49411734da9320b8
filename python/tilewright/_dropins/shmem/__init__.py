"""`shmem`, on Tilewright's symmetric heap."""

# ruff: noqa: F401
from tilewright._ranks.shmem import (
    InitAttr,
    OpEngineType,
    OptionalAttr,
    aclshmem_create_tensor,
    aclshmem_finialize,
    aclshmem_free_tensor,
    aclshmem_init,
    set_conf_store_tls,
)
