package types

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// JSON is a parsed JSON value. Its zero value is null. A part that is missing, or has another type, reads as empty.
type JSON struct {
	// Numbers are kept as json.Number, so that a large integer loses no digits.
	value any
}

// Parse parses JSON text. Invalid text gives null.
func Parse(text string) JSON {
	var parsed JSON
	if json.Unmarshal([]byte(text), &parsed) != nil {
		return JSON{}
	}
	return parsed
}

// Encode gives a value's JSON text, as encoding/json writes it. `what` names the value in an error.
func Encode(what string, value any) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return "", fmt.Errorf("can't write %s as JSON: %w", what, err)
	}
	return strings.TrimSuffix(text.String(), "\n"), nil
}

// EncodeObject is like Encode, but takes nil for an empty object.
func EncodeObject(what string, value any) (string, error) {
	if value == nil {
		return "{}", nil
	}
	return Encode(what, value)
}

// Get follows a path of keys through nested objects.
func (j JSON) Get(keys ...string) JSON {
	for _, key := range keys {
		object, _ := j.value.(map[string]any)
		j = JSON{object[key]}
	}
	return j
}

// At gives an array's element, counted from 0.
func (j JSON) At(index int) JSON {
	array, _ := j.value.([]any)
	if index < 0 || index >= len(array) {
		return JSON{}
	}
	return JSON{array[index]}
}

// IsNull says whether the value is null or missing.
func (j JSON) IsNull() bool {
	return j.value == nil
}

// Text gives a string's value.
func (j JSON) Text() string {
	text, _ := j.value.(string)
	return text
}

// Bool says whether the value is true.
func (j JSON) Bool() bool {
	flag, _ := j.value.(bool)
	return flag
}

// Number gives a number's value, or `otherwise` if this is no number.
func (j JSON) Number(otherwise float64) float64 {
	digits, _ := j.value.(json.Number)
	number, err := digits.Float64()
	if err != nil {
		return otherwise
	}
	return number
}

// List gives an array's elements.
func (j JSON) List() []JSON {
	array, _ := j.value.([]any)
	elements := make([]JSON, len(array))
	for index, element := range array {
		elements[index] = JSON{element}
	}
	return elements
}

// Texts gives the strings in an array.
func (j JSON) Texts() []string {
	texts := []string{}
	for _, element := range j.List() {
		if text, isText := element.value.(string); isText {
			texts = append(texts, text)
		}
	}
	return texts
}

// Keys gives an object's keys, sorted.
func (j JSON) Keys() []string {
	object, _ := j.value.(map[string]any)
	return slices.Sorted(maps.Keys(object))
}

// Decode stores the value in what `into` points to, as json.Unmarshal does.
func (j JSON) Decode(into any) error {
	return json.Unmarshal([]byte(j.String()), into)
}

// String gives the value as JSON text.
func (j JSON) String() string {
	// A value that was parsed can always be written.
	text, _ := Encode("a value", j.value)
	return text
}

// MarshalJSON lets a JSON be part of an output.
func (j JSON) MarshalJSON() ([]byte, error) {
	return []byte(j.String()), nil
}

// UnmarshalJSON lets a JSON be a field of a struct that is decoded.
func (j *JSON) UnmarshalJSON(text []byte) error {
	decoder := json.NewDecoder(strings.NewReader(string(text)))
	decoder.UseNumber()
	j.value = nil
	return decoder.Decode(&j.value)
}
