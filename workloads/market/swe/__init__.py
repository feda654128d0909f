"""Software tasks in SWE-bench's row format: loading, proving, attempting and grading them."""
