"""`pypto.language.distributed`. A host function plans launches, and a thread for each chip runs them."""
