package abi

// Lifting: copies values out of the host's layout.

import (
	"encoding/binary"

	"remit/internal/types"
)

// Reader reads a record's fields in order. Go evaluates the calls in a struct literal in the order that they are
// written, so a literal that lists the fields as the contract does will lift the record.
type Reader struct {
	next Address
}

func (r *Reader) take(size, alignment uint32) []byte {
	start := alignUp(r.next, alignment)
	r.next = start + Address(size)
	return bytesAt(start, size)
}

// Part gives a reader of the next `size` bytes, and skips them. It is for a variant, whose cases differ in size.
func (r *Reader) Part(size uint32) *Reader {
	start := alignUp(r.next, 4)
	r.next = start + Address(size)
	return &Reader{start}
}

// Case reads which case of a variant, option or result follows. Its payload must be aligned to 4 bytes.
func (r *Reader) Case() int { return int(r.take(4, 4)[0]) }

func (r *Reader) U8() int    { return int(r.take(1, 1)[0]) }
func (r *Reader) U16() int   { return int(binary.LittleEndian.Uint16(r.take(2, 2))) }
func (r *Reader) U32() int   { return int(r.word()) }
func (r *Reader) Bool() bool { return r.U8() != 0 }

// Handle reads the handle of a resource.
func (r *Reader) Handle() uint32 { return r.word() }

func (r *Reader) word() uint32 { return binary.LittleEndian.Uint32(r.take(4, 4)) }
func (r *Reader) view() []byte { return bytesAt(Address(r.word()), r.word()) }

func (r *Reader) Bytes() []byte    { return append([]byte{}, r.view()...) }
func (r *Reader) Text() string     { return string(r.view()) }
func (r *Reader) Texts() []string  { return List(r, (*Reader).Text) }
func (r *Reader) JSON() types.JSON { return types.Parse(r.Text()) }

// OptionalText reads an `option<string>`, and gives "" for none.
func (r *Reader) OptionalText() string {
	if option := r.Part(12); option.Case() == 1 {
		return option.Text()
	}
	return ""
}

// OptionalU32 reads an `option<u32>`, and gives 0 for none.
func (r *Reader) OptionalU32() int {
	if option := r.Part(8); option.Case() == 1 {
		return option.U32()
	}
	return 0
}

func (r *Reader) optionalU64() *uint64 {
	option := r.take(16, 8)
	if option[0] == 0 {
		return nil
	}
	value := binary.LittleEndian.Uint64(option[8:])
	return &value
}

// List reads a list whose elements are aligned to 4 bytes. It is never nil, so that JSON shows an empty one as [].
func List[T any](r *Reader, lift func(*Reader) T) []T {
	elements := &Reader{Address(r.word())}
	list := make([]T, r.word())
	for index := range list {
		elements.next = alignUp(elements.next, 4)
		list[index] = lift(elements)
	}
	return list
}

// ListOf makes a function that lifts a list, from one that lifts an element.
func ListOf[T any](lift func(*Reader) T) func(*Reader) []T {
	return func(r *Reader) []T { return List(r, lift) }
}
