package resource

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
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
