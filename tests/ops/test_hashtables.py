import numpy as np
import pytest

import circletool
from circletool import InvalidModelError


def vocabulary(*imports, default=(-1,)):
    b = circletool.Builder()
    table = b.hashtable()
    for words, numbers in imports:
        b.hashtable_import(table, b.constant(np.array(words, object)), b.constant(np.int64(numbers)))
    found = b.hashtable_find(table, b.input("words", (1, 3), "string"), b.constant(np.array(default)))
    return circletool.Interpreter(b.build(found, b.hashtable_size(table)))


def test_the_first_import_and_the_first_of_equal_keys_count():
    interpreter = vocabulary(([b"no", b"", b"no"], [1, 2, 3]), ([b"yes"], [4]))
    found, size = interpreter.run([["yes", "no", ""]])
    np.testing.assert_array_equal(found, np.int64([[-1, 1, 2]]), strict=True)
    np.testing.assert_array_equal(size, np.int64([2]), strict=True)


def test_a_table_must_be_filled_first():
    with pytest.raises(InvalidModelError, match="used before HASHTABLE_IMPORT"):
        vocabulary().run([["a", "b", "c"]])


def test_a_table_keeps_its_types():
    with pytest.raises(InvalidModelError, match="maps string to int64, not string to float32"):
        vocabulary(([b"a"], [1]), default=np.float32([0])).run([["a", "b", "c"]])


def test_each_key_needs_a_value():
    with pytest.raises(InvalidModelError, match=r"values must have shape \[2\]"):
        vocabulary(([b"a", b"b"], [1]))
