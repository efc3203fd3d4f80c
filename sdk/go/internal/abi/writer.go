package abi

// Lowering: copies values into the host's layout. Use it only within Call, Try, Do or LowerResult, which hold the lock.

import (
	"encoding/binary"
	"math"
)

// Writer writes a record's fields in order.
type Writer struct {
	fields []byte
}

// Record writes a record, and gives its address.
func Record(lower func(*Writer)) Address {
	var w Writer
	lower(&w)
	return store(w.fields)
}

// Elements writes the elements of a list, and gives their address and their count.
func Elements[T any](list []T, lower func(*Writer, T)) (Address, uint32) {
	var w Writer
	for _, element := range list {
		lower(&w, element)
		w.Align(4)
	}
	return store(w.fields), uint32(len(list))
}

// Texts writes a `list<string>`, and gives its address and its length.
func Texts(texts []string) (Address, uint32) {
	return Elements(texts, (*Writer).Text)
}

// Bytes writes a `list<u8>`, and gives its address and its length.
func Bytes(bytes []byte) (Address, uint32) {
	return store(bytes), uint32(len(bytes))
}

// Align pads what has been written to a multiple of `alignment` bytes.
func (w *Writer) Align(alignment int) {
	for len(w.fields)%alignment != 0 {
		w.fields = append(w.fields, 0)
	}
}

// Case writes which case of a variant, option or result follows.
func (w *Writer) Case(index int) {
	w.word(uint32(index))
}

func (w *Writer) Bool(flag bool) {
	w.fields = append(w.fields, byte(oneIf(flag)))
}

func (w *Writer) F64(number float64) {
	w.doubleWord(math.Float64bits(number))
}

// List writes a field that holds a list, from what Elements or Texts gives.
func (w *Writer) List(elements Address, length uint32) {
	w.word(uint32(elements))
	w.word(length)
}

func (w *Writer) Text(text string) {
	text = Text(text)
	w.List(store(text), uint32(len(text)))
}

func (w *Writer) Texts(texts []string) {
	w.List(Texts(texts))
}

// OptionalText writes an `option<string>`, and takes "" for none.
func (w *Writer) OptionalText(text string) {
	w.Case(oneIf(text != ""))
	w.Text(text)
}

// OptionalTexts writes an `option<list<string>>`, and takes nil for none.
func (w *Writer) OptionalTexts(texts []string) {
	w.Case(oneIf(texts != nil))
	w.Texts(texts)
}

func (w *Writer) optionalU64(number *uint64) {
	if number == nil {
		w.doubleWord(0)
		w.doubleWord(0)
		return
	}
	w.doubleWord(1)
	w.doubleWord(*number)
}

func (w *Writer) word(value uint32) {
	w.Align(4)
	w.fields = binary.LittleEndian.AppendUint32(w.fields, value)
}

func (w *Writer) doubleWord(value uint64) {
	w.Align(8)
	w.fields = binary.LittleEndian.AppendUint64(w.fields, value)
}

func oneIf(flag bool) int {
	if flag {
		return 1
	}
	return 0
}
