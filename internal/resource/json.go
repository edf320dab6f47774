package resource

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
)

// Fields is a JSON object whose shape a schema gives. Its values are nil,
// bool, string, json.Number, []any and map[string]any, so that a number keeps
// its source text.
type Fields = map[string]any

// Decode reads JSON and keeps numbers as json.Number.
func Decode[T any](data []byte) (T, error) {
	var value T
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err := decoder.Decode(&value)
	return value, err
}

// Encode writes a value that is known to be JSON, with sorted keys and no
// HTML escapes.
func Encode[T any](value T) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(fmt.Sprintf("a %T is not JSON: %v", value, err))
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// Digest is a 128-bit fingerprint of a value's JSON.
func Digest[T any](value T) string {
	sum := sha256.Sum256(Encode(value))
	return hex.EncodeToString(sum[:16])
}

// ToFields is the JSON object of a struct.
func ToFields[T any](value T) Fields {
	fields, err := Decode[Fields](Encode(value))
	if err != nil {
		panic(fmt.Sprintf("a %T is not a JSON object: %v", value, err))
	}
	return fields
}

// MapLeaves copies a JSON value, and passes each string, number and boolean
// through a function along with its path. A list's elements are "*" in the path.
func MapLeaves(value any, visit func(path []string, leaf any) any) any {
	var walk func(path []string, value any) any
	walk = func(path []string, value any) any {
		switch value := value.(type) {
		case nil:
			return nil
		case Fields:
			if value == nil {
				return value
			}
			out := make(Fields, len(value))
			for key, item := range value {
				out[key] = walk(append(slices.Clip(path), key), item)
			}
			return out
		case []any:
			out := make([]any, len(value))
			for i, item := range value {
				out[i] = walk(append(slices.Clip(path), "*"), item)
			}
			return out
		default:
			return visit(path, value)
		}
	}
	return walk(nil, value)
}

// MapFields is MapLeaves for an object.
func MapFields(fields Fields, visit func(path []string, leaf any) any) Fields {
	mapped, _ := MapLeaves(fields, visit).(Fields)
	return mapped
}

// AnyString reports whether some string in a JSON value passes a test.
func AnyString(value any, test func(string) bool) bool {
	found := false
	MapLeaves(value, func(_ []string, leaf any) any {
		text, ok := leaf.(string)
		found = found || ok && test(text)
		return nil
	})
	return found
}
