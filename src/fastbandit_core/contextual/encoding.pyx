"""From Python values to tokens. Text is hashed by XXH3, which is the same on every machine."""

import datetime as dt
import sys
from collections.abc import Mapping, Set
from decimal import Decimal
from enum import Enum
from numbers import Real
from uuid import UUID

import numpy as np
from xxhash import xxh3_64_intdigest

cimport cython
from cpython.unicode cimport Py_UNICODE_ISALNUM, Py_UNICODE_ISSPACE, PyUnicode_AsUTF8String
from libc.math cimport fabs, floor, isnan
from libc.stdint cimport uint64_t

from fastbandit_core.contextual.tokens cimport (
    CATEGORY, ENTRY, NUMBER, WHOLE, WORD, combine, combine_real
)

from fastbandit_core.base import checks, tables
from fastbandit_core.contextual.rows import one_row

cdef Py_ssize_t MAX_VALUES = 100_000  # A context may hold this many keys, tags and entries.
cdef Py_ssize_t MAX_TEXT = 100_000    # Its keys and its text may each have this many characters.
cdef int MAX_DEPTH = 8
cdef Py_ssize_t MAX_NAME_WORDS = 3    # A text this short, such as "New York", is a category too.
cdef double LARGEST = checks.LARGEST, EXACT = 2.0**53, DAY = 86_400
cdef object EPOCH = dt.datetime(1970, 1, 1)
cdef object xxh3 = xxh3_64_intdigest

cdef enum:  # These keep apart the tokens of different origin under one key.
    BYTES = 1, INTEGER, HOUR, WEEKDAY, MONTH, INDEX


cdef inline uint64_t hash_text(str text) except? 0:
    try:
        data = PyUnicode_AsUTF8String(text)
    except UnicodeEncodeError:
        data = text.encode("utf-8", "surrogatepass")
    return xxh3(data)


cdef inline bint is_ideograph(Py_UCS4 letter) noexcept:
    """Chinese and Japanese put no spaces between words, so each character counts as one."""
    return 0x3040 <= <unsigned int> letter < 0xA000


cdef bint is_missing(value) except -1:
    if value is None or value is np.ma.masked:
        return True
    pandas = sys.modules.get("pandas")
    return pandas is not None and (value is pandas.NA or value is pandas.NaT)


@cython.final
cdef class Encoder:
    cdef Tokens tokens
    cdef str name
    cdef list path  # These are the keys of the dicts that enclose the present one.
    cdef object key
    cdef Py_ssize_t n_values, n_characters

    cdef str place(self):
        keys = "".join([f"[{checks.show(key)}]" for key in [*self.path, self.key]])
        return self.name + keys

    cdef int count(self, Py_ssize_t n_values) except -1:
        self.n_values += n_values
        if self.n_values > MAX_VALUES:
            place = self.name if self.key is None else self.place()
            raise ValueError(
                f"{place} is too large: a context may hold {MAX_VALUES:,} keys, tags and numbers"
            )
        return 0

    cdef int count_text(self, Py_ssize_t length) except -1:
        self.n_characters += length
        if self.n_characters > MAX_TEXT:
            raise ValueError(
                f"{self.place()} is too long: a context may hold {MAX_TEXT:,} characters of text"
            )
        return 0

    cdef int read_dict(self, uint64_t parent, items) except -1:
        self.count(len(items))
        if type(items) is not dict:
            items = dict(items)
        for key, value in (<dict> items).items():
            self.key = key
            self.read(combine(parent, self.hash_key(key)), value)
        return 0

    cdef uint64_t hash_key(self, key) except? 0:
        if isinstance(key, str):
            if len(key) > MAX_TEXT:
                self.count_text(len(key))
            return hash_text(key if type(key) is str else str.__str__(key))
        if isinstance(key, (int, np.integer)) and -2**63 <= key < 2**63:
            return <long long> key
        raise TypeError(f"the key of {self.place()} must be a string or a 64-bit whole number")

    cdef int read(self, uint64_t key, value) except -1:
        if type(value) is str:
            return self.read_text(key, value)
        if type(value) is float:
            return self.read_number(key, value)
        if type(value) is int or type(value) is bool:
            return self.read_whole(key, value)
        if is_missing(value):
            return 0
        if isinstance(value, Enum):
            return self.read(key, value.value if isinstance(value, (str, int)) else value.name)
        if isinstance(value, (list, tuple, np.ndarray, Set)):
            return self.read_list(key, value)
        if isinstance(value, (dt.date, dt.time, dt.timedelta, np.datetime64, np.timedelta64)):
            return self.read_time(key, value)
        if isinstance(value, (int, np.integer, np.bool_)):
            return self.read_whole(key, int(value))
        if isinstance(value, (Real, Decimal)):
            return self.read_number(key, checks.number(self.place(), value))
        if isinstance(value, (str, UUID)):
            return self.read_text(key, str.__str__(value) if isinstance(value, str) else str(value))
        if isinstance(value, bytes):
            self.count_text(len(value))
            return self.tokens.add(CATEGORY, key, combine(key ^ BYTES, xxh3(value)), 1)
        if isinstance(value, Mapping):
            return self.read_nested(key, value)
        if tables.kind_of(value)[0] == "series":
            return self.read_list(key, tables.column(self.place(), value))
        raise TypeError(
            f"{self.place()} must be a number, text, a time, a list, a dict or None, "
            f"got {type(value).__name__}"
        )

    cdef int read_nested(self, uint64_t key, items) except -1:
        if len(self.path) + 1 >= MAX_DEPTH:
            raise ValueError(f"{self.place()} is nested too deeply: the limit is {MAX_DEPTH} dicts")
        self.path.append(self.key)
        self.read_dict(key, items)
        self.key = self.path.pop()
        return 0

    cdef int check_number(self, double value) except -1:
        if fabs(value) > LARGEST:
            checks.real(self.place(), value)
        return 0

    cdef int read_number(self, uint64_t key, double value) except -1:
        self.check_number(value)
        if isnan(value):
            return 0
        if value == floor(value):
            self.tokens.add(WHOLE, key, combine_real(key ^ INTEGER, value), 1)
        return self.tokens.add(NUMBER, key, key, value)

    cdef double to_real(self, value) except? -1:
        try:
            return value
        except OverflowError:
            return checks.number(self.place(), value)

    cdef uint64_t hash_whole(self, uint64_t key, value) except? 0:
        """Ids too long for a float stay distinct."""
        cdef double real = self.to_real(value)
        self.check_number(real)
        if fabs(real) < EXACT or real == value:
            return combine_real(key ^ INTEGER, real)
        return combine(key ^ INTEGER, hash_text(str(value)))

    cdef int read_whole(self, uint64_t key, value) except -1:
        self.tokens.add(WHOLE, key, self.hash_whole(key, value), 1)
        return self.tokens.add(NUMBER, key, key, value)

    cdef int read_text(self, uint64_t key, str text) except -1:
        cdef Py_ssize_t before = self.tokens.n
        cdef Py_UCS4 letter
        self.count_text(len(text))
        for letter in text:
            if Py_UNICODE_ISSPACE(letter) or is_ideograph(letter):
                self.read_words(key, text.lower())
                break
        if self.tokens.n - before <= MAX_NAME_WORDS:
            self.tokens.add(CATEGORY, key, combine(key, hash_text(text)), 1)
        return 0

    cdef int read_words(self, uint64_t key, str text) except -1:
        """A word has the name that it would have as a category, so each teaches the other."""
        cdef Py_ssize_t i, start = 0, n = len(text)
        cdef Py_UCS4 letter
        for i in range(n + 1):
            letter = text[i] if i < n else " "
            if is_letter(letter) and not is_ideograph(letter):
                continue
            if start < i:
                self.tokens.add(WORD, key, combine(key, hash_text(text[start:i])), 1)
            if not Py_UNICODE_ISSPACE(letter):  # A symbol, such as "?" or an emoji, is a word.
                self.tokens.add(WORD, key, combine(key, hash_text(text[i:i + 1])), 1)
            start = i + 1
        return 0

    cdef int read_list(self, uint64_t key, items) except -1:
        """Read tags or an embedding. Whole numbers may be either, and count as both."""
        if isinstance(items, np.ndarray):
            if items.ndim == 0 and items.dtype.kind != "O":
                return self.read(key, items[()])
            if items.ndim != 1 or items.dtype.kind in "mMV":
                self.refuse(items)
        self.count(len(items))
        if self.tokens.list_keys is None:
            self.tokens.list_keys = []
        self.tokens.list_keys.append(key)
        cdef bint is_ordered = not isinstance(items, Set), are_whole = True
        cdef Py_ssize_t index
        cdef double real
        cdef list numbers = []
        for index, item in enumerate(items.tolist() if isinstance(items, np.ndarray) else items):
            if type(item) is not float:
                if isinstance(item, (str, UUID)):
                    item = str.__str__(item) if isinstance(item, str) else str(item)
                    self.count_text(len(item))
                    self.tokens.add(WORD, key, combine(key, hash_text(item)), 1)
                    continue
                if is_missing(item):
                    continue
                if not isinstance(item, (Real, Decimal, np.bool_)):
                    self.refuse(item)
                item = int(item) if isinstance(item, (int, np.integer)) else (
                    checks.number(self.place(), item)
                )
            real = self.to_real(item)
            self.check_number(real)
            if not isnan(real):
                numbers.append(item)
                are_whole &= real == floor(real)
                if is_ordered:
                    self.tokens.add(ENTRY, key, combine(key ^ INDEX, index), real)
        if are_whole or not is_ordered:
            for item in numbers:
                self.tokens.add(WORD, key, self.hash_whole(key, item), 1)
        return 0

    cdef refuse(self, item):
        raise TypeError(
            f"{self.place()} must be a flat list of numbers or of strings, got {checks.show(item)}"
        )

    cdef int read_time(self, uint64_t key, value) except -1:
        """A time is a number, and also an hour, a weekday and a month: in UTC, if it has a zone."""
        if isinstance(value, (np.datetime64, np.timedelta64)):
            if np.isnat(value):
                return 0
            value = value.astype(f"{value.dtype.kind}8[us]").item()
            if type(value) is int:
                raise ValueError(f"{self.place()} must be a time in the years 1 to 9999")
        if isinstance(value, dt.timedelta):
            return self.read_number(key, seconds_in(value))
        if isinstance(value, dt.time):
            self.tokens.add(CATEGORY, key, combine(key ^ HOUR, value.hour), 1)
            return self.tokens.add(NUMBER, key, key, value.hour + value.minute / 60)
        if not isinstance(value, dt.datetime):
            value = dt.datetime(value.year, value.month, value.day)
        elif value.utcoffset() is not None:
            value = value.astimezone(dt.UTC).replace(tzinfo=None)
        self.tokens.add(CATEGORY, key, combine(key ^ HOUR, value.hour), 1)
        self.tokens.add(CATEGORY, key, combine(key ^ WEEKDAY, value.weekday()), 1)
        self.tokens.add(CATEGORY, key, combine(key ^ MONTH, value.month), 1)
        elapsed = dt.datetime.combine(value.date(), value.time()) - EPOCH
        return self.tokens.add(NUMBER, key, key, seconds_in(elapsed))


cdef inline bint is_letter(Py_UCS4 letter) noexcept:
    """Accents and the vowel signs of Indian scripts, which are not alphanumeric, count too."""
    cdef unsigned int code = letter
    return Py_UNICODE_ISALNUM(letter) or 0x300 <= code < 0x370 or 0x900 <= code < 0xE00


cdef double seconds_in(duration) except? -1:
    """Nanoseconds are dropped, because only some types hold them."""
    return duration.days * DAY + duration.seconds + duration.microseconds / 1e6


cdef class LastContext:
    cdef Tokens encode(self, context):
        cdef Py_ssize_t i = 0
        cdef list items = self.items
        cdef Tokens tokens = self.tokens
        if type(context) is not dict:
            return encode("context", context)
        if items is not None and len(items) == 2 * len(<dict> context):
            for key, value in (<dict> context).items():
                if key is not items[i] or value is not items[i + 1]:
                    break
                i += 2
            else:
                return tokens
        items = []
        for key, value in (<dict> context).items():
            if type(key) is not str or not is_immutable(value) or len(items) > MAX_VALUES:
                return encode("context", context)
            items.append(key)
            items.append(value)
        tokens = encode("context", context)
        self.items, self.tokens = items, tokens
        return tokens


cdef inline bint is_immutable(value) noexcept:
    return value is None or type(value) is str or type(value) is float or isinstance(value, int)


cpdef Tokens encode(str name, context):
    cdef Encoder encoder = Encoder.__new__(Encoder)
    encoder.tokens, encoder.name, encoder.path = Tokens.__new__(Tokens), name, []
    encoder.read_dict(0, context if type(context) is dict else one_row(name, context, MAX_VALUES))
    encoder.tokens.sort()
    return encoder.tokens
