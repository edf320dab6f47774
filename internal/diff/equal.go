package diff

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"konverge/internal/manifest"
	"konverge/internal/resource"
	"konverge/internal/schema"
)

func isObject(value any) bool {
	_, ok := value.(resource.Fields)
	return ok
}

func isList(value any) bool {
	_, ok := value.([]any)
	return ok
}

// isZero reports whether a value is one that serialisers tend to leave out.
func isZero(value any) bool {
	switch value := value.(type) {
	case resource.Fields:
		return len(value) == 0
	case []any:
		return len(value) == 0
	case json.Number:
		return sameNumber(value.String(), "0")
	}
	return value == nil || value == false || value == ""
}

// keysOf lists the keys of those values that are objects, in order.
func keysOf(values ...any) []string {
	var keys []string
	for _, value := range values {
		fields, _ := value.(resource.Fields)
		keys = slices.AppendSeq(keys, maps.Keys(fields))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func identical(a, b any) bool { return equalJSON(a, b, false) }

// equalJSON compares numbers by their exact value. If loose, a number or a
// boolean also equals its text, since handlers convert freely between them.
func equalJSON(a, b any, loose bool) bool {
	equal := func(x, y any) bool { return equalJSON(x, y, loose) }
	switch a := a.(type) {
	case nil:
		return b == nil
	case resource.Fields:
		return isObject(b) && maps.EqualFunc(a, b.(resource.Fields), equal)
	case []any:
		return isList(b) && slices.EqualFunc(a, b.([]any), equal)
	}
	x, _ := manifest.Text(a)
	y, isScalar := manifest.Text(b)
	_, aIsNumber := a.(json.Number)
	_, bIsNumber := b.(json.Number)
	if aIsNumber && bIsNumber || loose && (aIsNumber || bIsNumber) {
		return isScalar && sameNumber(x, y)
	}
	return isScalar && (a == b || loose && x == y)
}

func sameNumber(a, b string) bool {
	if a == b {
		return true
	}
	x, okA := schema.Rational(a)
	y, okB := schema.Rational(b)
	return okA && okB && x.Cmp(y) == 0
}

// equivalent reports whether two whole values mean the same to AWS.
func equivalent(wanted, found any) bool {
	if equalJSON(wanted, found, true) {
		return true
	}
	wanted, found = fromText(wanted), fromText(found)
	if isPolicy(wanted) && isPolicy(found) {
		return samePolicy(wanted.(resource.Fields), found.(resource.Fields))
	}
	return identical(wanted, found)
}

func fromText(value any) any {
	if text, ok := value.(string); ok {
		return parseJSON(text)
	}
	return value
}

// parseJSON gives the object or list that a string holds, or else the string.
func parseJSON(text string) any {
	trimmed := strings.TrimSpace(text)
	if trimmed == "" || trimmed[0] != '{' && trimmed[0] != '[' || !json.Valid([]byte(trimmed)) {
		return text
	}
	value, _ := resource.Decode[any]([]byte(trimmed))
	return value
}

// fingerprint is equal for values that are equal, and for a scalar and its text.
func fingerprint(value any) string {
	if text, ok := manifest.Text(value); ok {
		return text
	}
	return string(resource.Encode(value))
}

// valuesAt lists, in order, the fingerprints of what a relative path leads to.
func valuesAt(value any, path schema.Path) []string {
	switch {
	case value == nil:
		return nil
	case len(path) == 0:
		return []string{fingerprint(value)}
	case path[0] != schema.Every:
		return valuesAt(member(value, path[0]), path[1:])
	}
	var all []string
	for _, item := range elements(value) {
		all = append(all, valuesAt(item, path[1:])...)
	}
	slices.Sort(all)
	return all
}

// without copies a value, less what the paths cover inside it.
func without(value any, at schema.Path, paths []schema.Path) any {
	if !at.Holds(paths) {
		return value
	}
	switch value := value.(type) {
	case resource.Fields:
		kept := make(resource.Fields, len(value))
		for name, child := range value {
			if path := at.Child(name); !path.Covered(paths) {
				kept[name] = without(child, path, paths)
			}
		}
		return kept
	case []any:
		kept := make([]any, len(value))
		for i, item := range value {
			kept[i] = without(item, at.Child(schema.Every), paths)
		}
		return kept
	}
	return value
}
