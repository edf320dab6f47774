package template

import "testing"

func TestMangles(t *testing.T) {
	for _, c := range []struct {
		before, after string
		want          bool
	}{
		{"Größe 通知", "Gr??e ??", true},
		{`{"a":"Größe","b":1}`, `{"a":"Gr??e","b":2}`, true},
		{"Größe", "Groesse", false},
		{"Größe", "Size?", false},
		{"Größe", "Größe?", false},
		{"^ab?$", "^ab?c?$", false},
	} {
		if got := Mangles(c.before, c.after); got != c.want {
			t.Errorf("from %q to %q it is %t", c.before, c.after, got)
		}
	}
}
