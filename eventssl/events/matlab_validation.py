"""Validation of a version 5 to 7 MAT-file's elements. scipy trusts their types and sizes, and crashes on wrong ones."""

import math
import struct
import zlib

from .errors import InvalidFileError

_HEADER_BYTES = 128
_MATRIX_TYPE = 14
_COMPRESSED_TYPE = 15
_DATA_TYPES = frozenset({1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18})  # integers, floats and Unicode
_CELL_CLASS, _STRUCT_CLASS, _OBJECT_CLASS, _CHAR_CLASS, _SPARSE_CLASS = range(1, 6)
_NUMERIC_CLASSES = range(6, 16)
_FUNCTION_CLASS, _OPAQUE_CLASS = 16, 17
_COMPLEX_FLAG = 1 << 11
_MAX_DEPTH = 64
_MAX_EMPTY_ELEMENT_COUNT = 1024  # of an array that stores nothing for its elements, such as a struct without fields


class _VariableValidator:
    """Visits the elements of one variable in the order in which scipy reads them."""

    def __init__(self, buffer: memoryview, byte_order: str) -> None:
        self._buffer = buffer
        self._byte_order = byte_order
        self._position = 0

    def _read_bytes(self, byte_count: int) -> memoryview:
        data = self._buffer[self._position : self._position + byte_count]
        if len(data) < byte_count:
            raise InvalidFileError("it is cut off or damaged: an element runs past the end of its variable")
        self._position += byte_count
        return data

    def _read_word_pair(self) -> tuple[int, int]:
        return struct.unpack(f"{self._byte_order}II", self._read_bytes(8))

    def _read_data_element(self) -> memoryview:
        data_type, byte_count = self._read_word_pair()
        if data_type >> 16:  # The small format has the size in the first word, and the data in the second.
            data = self._buffer[self._position - 4 : self._position][: data_type >> 16]
        else:
            data = self._read_bytes(byte_count)
            self._position += -byte_count % 8
        if data_type & 0xFFFF not in _DATA_TYPES:
            raise InvalidFileError(f"it is damaged: an element has the invalid data type {data_type & 0xFFFF}")
        return data

    def _read_integers(self) -> tuple[int, ...]:
        data = self._read_data_element()[:128]  # scipy accepts at most 32 dimensions.
        return struct.unpack_from(f"{self._byte_order}{len(data) // 4}i", data)

    def _read_field_count(self) -> int:
        name_length = min(self._read_integers(), default=0)
        if name_length < 1:
            raise InvalidFileError(f"it is damaged: a struct's field names have the length {name_length}")
        return len(self._read_data_element()) // name_length

    def _read_matrix_contents(self) -> int:
        """Read a matrix's own elements, and return the number of nested matrices that follow."""
        self._read_word_pair()
        flags, _ = self._read_word_pair()
        matrix_class = flags & 0xFF
        if matrix_class == _OPAQUE_CLASS:
            for _ in range(3):
                self._read_data_element()
            return 1
        shape = self._read_integers()
        if len(shape) < 2 or min(shape) < 0:
            raise InvalidFileError(f"it is damaged: an array has the shape {shape}")
        element_count = math.prod(shape)
        self._read_data_element()  # the name
        if matrix_class in (_CELL_CLASS, _FUNCTION_CLASS):
            return element_count if matrix_class == _CELL_CLASS else 1
        if matrix_class == _SPARSE_CLASS or matrix_class in _NUMERIC_CLASSES:
            index_count = 2 if matrix_class == _SPARSE_CLASS else 0
            for _ in range(index_count + 1 + bool(flags & _COMPLEX_FLAG)):
                self._read_data_element()
            return 0
        if matrix_class not in (_STRUCT_CLASS, _OBJECT_CLASS, _CHAR_CLASS):
            raise InvalidFileError(f"it is damaged: an array has the invalid class {matrix_class}")
        if matrix_class == _OBJECT_CLASS:
            self._read_data_element()  # the name of its class
        is_text = matrix_class == _CHAR_CLASS
        stored_count = len(self._read_data_element()) if is_text else element_count * self._read_field_count()
        if element_count > max(stored_count, _MAX_EMPTY_ELEMENT_COUNT):
            raise InvalidFileError(f"it is damaged: an array of shape {shape} has no values")
        return 0 if is_text else stored_count

    def validate_matrix(self, depth: int = 0) -> None:
        data_type, byte_count = self._read_word_pair()
        if data_type != _MATRIX_TYPE:
            raise InvalidFileError(f"it is damaged: an array has the data type {data_type}, not {_MATRIX_TYPE}")
        if depth > _MAX_DEPTH:
            raise InvalidFileError(f"its cells and structs are nested more than {_MAX_DEPTH} deep")
        is_empty = depth > 0 and byte_count == 0
        for _ in range(0 if is_empty else self._read_matrix_contents()):
            self.validate_matrix(depth + 1)


def validate_matlab_elements(content: bytes) -> None:
    """Raise `InvalidFileError` if a variable in the file `content` has an invalid type or size."""
    byte_order = "<" if content[_HEADER_BYTES - 2 : _HEADER_BYTES] == b"IM" else ">"
    position = _HEADER_BYTES
    while position + 8 <= len(content):
        data_type, byte_count = struct.unpack_from(f"{byte_order}II", content, position)
        variable = memoryview(content)[position : position + 8 + byte_count]
        if data_type == _COMPRESSED_TYPE:
            try:
                variable = memoryview(zlib.decompressobj().decompress(variable[8:]))
            except zlib.error as error:
                raise InvalidFileError(f"a variable's compressed data is damaged ({error})") from None
        _VariableValidator(variable, byte_order).validate_matrix()
        position += 8 + byte_count
