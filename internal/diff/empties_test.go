package diff

import (
	"testing"

	"konverge/internal/resource"
)

func TestEmptied(t *testing.T) {
	for _, c := range []struct {
		before, after string
		want          bool
	}{
		{`[1]`, `[]`, true},
		{`{"a": 1}`, `{}`, true},
		{`[]`, `[]`, false},
		{`null`, `[]`, false},
		{`[1, 2]`, `[1]`, false},
		{`{"a": {"b": [1]}}`, `{"a": {"b": []}}`, true},
		{`"{\"a\": [1]}"`, `{"a": []}`, true},
		{`[{"id": 1, "a": [1]}, {"id": 2, "a": []}]`, `[{"id": 2, "a": []}, {"id": 1, "a": [1]}]`, false},
		{`[{"id": 1, "a": [1]}, {"id": 2, "a": [2]}]`, `[{"id": 2, "a": [2]}, {"id": 1, "a": []}]`, true},
	} {
		before, _ := resource.Decode[any]([]byte(c.before))
		after, _ := resource.Decode[any]([]byte(c.after))
		if emptied(before, after) != c.want {
			t.Errorf("from %s to %s, emptied is not %t", c.before, c.after, c.want)
		}
	}
}
