import numpy as np
import pypto.language as pl
import pytest

Pattern = pl.tile.MaskPattern


def test_subscripts_follow_numpy(check, normal):
    x = normal(3, 6, 8)
    check(lambda x: x[1, 2:5], [x], x[1, 2:5])
    check(lambda x: x[:, 4, :3], [x], x[:, 4, :3])
    check(lambda x: pl.full([1], pl.FP32, x[2, 1, 7]), [x], x[2, 1, 7:])
    check(lambda x: x[1, 2], [x], x[1, 2:3], tiles=True)


def test_subscript_writes_restore_dropped_axes(normal):
    @pl.jit
    def place(x: pl.Tensor, out: pl.Out[pl.Tensor]):
        with pl.at(level=pl.Level.CORE_GROUP):
            out[1:3, 2, :] = x

    x, out = normal(2, 8), np.zeros((4, 3, 8), np.float32)
    expected = out.copy()
    expected[1:3, 2] = x
    place(x, out)
    np.testing.assert_array_equal(out, expected)


def test_a_slice_is_a_view_in_orchestration_and_a_snapshot_on_a_core():
    @pl.jit
    def swap(x: pl.InOut[pl.Tensor]):
        lower = x[2:4, :]
        with pl.at(level=pl.Level.CORE_GROUP):
            first, second = lower[0:1, :], lower[1:2, :]
            lower[0:1, :] = second
            lower[1:2, :] = first

    x = np.arange(32, dtype=np.float32).reshape(4, 8)
    expected = x[[0, 1, 3, 2]]
    swap(x)
    np.testing.assert_array_equal(x, expected)


def test_a_ragged_tail_moves_only_its_valid_box(normal):
    @pl.jit
    def double(x: pl.Tensor, out: pl.Out[pl.Tensor]):
        for row in pl.parallel(0, pl.tensor.dim(x, 0), 8):
            with pl.at(level=pl.Level.CORE_GROUP):
                pl.store(pl.mul(pl.load(x, [row, 0], [8, 16], clamp=True), 2.0), [row, 0], out)

    x, backing = normal(13, 10), np.zeros((16, 10), np.float32)
    double(x, backing[:13])
    np.testing.assert_array_equal(backing, np.pad(2 * x, [(0, 3), (0, 0)]))


def test_orchestration_may_name_an_overhanging_window(normal):
    @pl.jit
    def heads(x: pl.Tensor, out: pl.Out[pl.Tensor]):
        for i in pl.range(3):
            rest = pl.slice(x, [12], [4 * i])
            with pl.at(level=pl.Level.CORE_GROUP):
                out[i] = rest[0]

    x, out = normal(12), np.zeros(3, np.float32)
    heads(x, out)
    np.testing.assert_array_equal(out, x[::4])


@pytest.mark.parametrize(
    ("dtype", "pad_value", "filler"),
    [(np.float32, pl.PadValue.min, -np.inf), (np.int16, pl.PadValue.max, 32767), (np.int32, 0, 0)],
)
def test_fillpad(check, dtype, pad_value, filler):
    x = np.arange(32).reshape(4, 8).astype(dtype)
    expected = np.pad(x[:3, :5], [(0, 1), (0, 3)], constant_values=filler)
    for fill in (pl.fillpad, pl.tile.fillpad_inplace):
        check(lambda x, fill=fill: fill(pl.set_validshape(x, 3, 5), pad_value), [x], expected, tiles=True)
    check(lambda x: pl.fillpad_expand(x[:3, :5], [4, 8], pad_value), [x], expected)


def test_assembling_into_padding_widens_the_valid_box(check, normal):
    x, y = normal(6, 8), normal(2, 8)
    expected = np.concatenate([x[:2], y, 0 * y])
    check(lambda x, y: pl.assemble(pl.set_validshape(x, 2, 8), y, [2, 0]), [x, y], expected, tiles=True)


def test_layout_changes(check, normal):
    x, y = normal(4, 6), normal(4, 10)
    check(pl.concat, [x, y], np.concatenate([x, y], 1))
    check(lambda x: pl.reshape(pl.transpose(x, 0, 1), [2, 12]), [x], x.T.reshape(2, 12))
    check(lambda x: pl.tensor.view(x, layout=pl.DN), [x], x.T)
    check(lambda x: pl.reinterpret_view(x, pl.INT16), [x], x.view(np.int16))
    check(lambda x: pl.reinterpret_view(x, pl.INT32, shape=[3, 8]), [x], x.view(np.int32).reshape(3, 8))
    check(lambda x: pl.tile.extract(x, 1, 2, [2, 4], target_memory=pl.Mem.Vec), [x], x[1:3, 2:], tiles=True)
    check(lambda x: pl.expand_clone(x[:1], pl.create_tensor([3, 6], pl.FP32)), [x], x[[0, 0, 0]])
    check(lambda x: pl.expands(x, 7), [x], np.full_like(x, 7))


def test_sequences_and_masks(check):
    check(lambda: pl.arange(5, [1, 9], descending=True), [], np.arange(5, -4, -1, dtype=np.int32)[None])
    check(lambda: pl.tri(1, [4, 8]), [], np.tri(4, 8, 1, dtype=np.int32))
    check(lambda: pl.tri(-1, [4, 8], dtype=pl.FP16, upper=True), [], np.triu(np.ones((4, 8), np.float16), -1))


@pytest.mark.parametrize(
    ("seed", "words"),
    [
        (0, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
        (-1, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
    ],
)
def test_random_gives_the_published_philox_answers(check, seed, words):
    check(lambda: pl.reshape(pl.random(*[seed] * 6, [1, 256]), [4, 64])[:, 0], [], np.uint32(words))


def test_gather_by_index(check, normal):
    x, index = normal(4, 16), np.int32(np.arange(24).reshape(4, 6) * 7 % 16)
    check(lambda x, index: pl.gather(x, -1, index), [x, index], np.take_along_axis(x, index, 1))
    check(lambda x, index: pl.gather(x, 0, index), [x, index % 4], np.take_along_axis(x[:, :6], index % 4, 0))
    check(lambda x, index: pl.tile.gather(x, index, None), [x, index * 4], x.ravel()[index * 4], tiles=True)


@pytest.mark.parametrize(
    ("pattern", "columns"),
    [(Pattern.P0101, np.s_[::2]), (Pattern.P1010, np.s_[1::2]), (Pattern.P0100, np.s_[2::4]), (7, np.s_[:])],
)
def test_mask_patterns(check, normal, pattern, columns):
    x = normal(3, 16)
    picked, kept, zeroed = -x[:, columns], x.copy(), 0 * x
    kept[:, columns] = zeroed[:, columns] = picked
    check(lambda x: pl.gather(x, mask_pattern=pattern, output_dtype=pl.INT32), [x], x[:, columns].view(np.int32))
    check(lambda x, y: pl.scatter(y, mask_pattern=pattern, dst=x), [x, picked], kept)
    check(lambda x, y: pl.tile.scatter_mask(x, y, pattern), [x, picked], zeroed, tiles=True)


def test_gather_by_comparison(check):
    x = np.float32([[0, 5, 0, 7], [9, 0, 0, 0]])

    def matches(x):
        return pl.gather(x, kvalue=1.0, cmp_mode="gt", out_cols=3, offset=10)

    check(lambda x: matches(x)[0], [x], np.int32([[11, 13, 0], [14, 0, 0]]))
    check(lambda x: matches(x)[1], [x], np.int32([[2, 1]]))


def test_gather_of_blocks(check, normal):
    x = normal(2, 16)
    check(pl.gatherb, [x, np.uint32([[96, 0]])], np.concatenate([x[1:, 8:], x[:1, :8]], 1), tiles=True)


@pytest.mark.parametrize(("policy", "rows"), [("clamp", [2, 4, 4]), ("wrap", [2, 1, 0]), ("zero", [2, 5, 5])])
def test_mgather_policies(check, normal, policy, rows):
    table = normal(5, 8)
    expected = np.pad(table, [(0, 1), (0, 0)])[rows]
    check(lambda x, index: pl.mgather(x, index, gather_oob=policy), [table, np.int32([[2, 6, -1]])], expected)


def test_mgather_of_elements(check, normal):
    table, index = normal(5, 8), np.int32([[3, 39], [8, 0]])
    check(lambda x, index: pl.mgather(x, index, "elem"), [table, index], table.ravel()[index])


def test_paged_gather(check, normal):
    pool, index, pages = normal(12, 8), np.int32([5, 0, 3]), np.int32([2, 0])
    expected = np.pad(pool[[1, 8, 11], 2:6], [(0, 1), (0, 0)])
    check(lambda *operands: pl.paged_gather(*operands, 4, 4, 4, col_off=2), [pool, index, pages], expected)


def test_gather_row_can_transpose(check, normal):
    pool = normal(6, 8)

    def columns(pool):
        return pl.gather_row(pl.create_l1([8, 2], pl.FP32, transpose=True), pool, [0, 0], [3, 0], [2, 8], True)

    check(columns, [pool], pool[3:5].T)


def test_scatters(check, normal):
    x, values, index = normal(4, 8), normal(4, 2), np.int32([[7, 0], [1, 2], [4, 3], [5, 6]])
    along, flat, rows = x.copy(), x.copy(), x.copy()
    np.put_along_axis(along, index, values, 1)
    flat.flat[index * 4] = values
    rows[[3, 1]] = -x[:2]
    check(lambda x, index, values: pl.scatter(x, -1, index, values), [x, index, values], along)
    check(pl.tile.scatter, [x, values, index * 4], flat, tiles=True)
    check(pl.mscatter, [values, index * 4, x.copy()], flat)
    check(lambda x, index, new: pl.scatter_update(x, -2, index, new), [x.copy(), np.int32([[3, 1]]), -x[:2]], rows)


def _records(values, positions):
    words = values.view(f"u{values.itemsize}").astype(np.uint32)
    return np.stack([words, positions.astype(np.uint32)], -1).reshape(len(values), -1).view(np.int32)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("columns", [64, 40])
def test_sort32_orders_each_run_and_keeps_ties_in_place(check, normal, dtype, columns):
    x = (normal(2, columns).round() - 4).astype(dtype)
    order = np.concatenate([at + np.argsort(-x[:, at : at + 32], kind="stable") for at in (0, 32)], 1)

    def sort(x):
        return pl.reinterpret_view(pl.sort32(x, pl.arange(0, [1, columns], pl.UINT32)), pl.INT32)

    check(sort, [x], _records(np.take_along_axis(x, order, 1), order))


def test_merges_sort_a_whole_row(check, normal):
    x = normal(1, 256)
    order = np.argsort(-x)

    def sort(x):
        runs = pl.mrgsort(pl.sort32(x, pl.arange(0, [1, 256], pl.UINT32)), block_len=64)
        return pl.reinterpret_view(pl.mrgsort(runs[:, :256], runs[:, 256:]), pl.INT32)

    check(sort, [x], _records(np.take_along_axis(x, order, 1), order))
