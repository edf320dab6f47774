package cli

import (
	"fmt"
	"testing"
)

func TestStages(t *testing.T) {
	file := func(key string, when turn, after ...string) delivery { return delivery{key, when, after} }
	for name, c := range map[string]struct {
		files []delivery
		want  string
	}{
		"by turn": {
			[]delivery{file("gone", turnPruned), file("less", turnLosing), file("a", turnAdding), file("b", turnAdding), file("ns", turnSettings)},
			"[[ns] [a b] [less] [gone]]",
		},
		"a chain of moves goes from its end": {
			[]delivery{file("a", turnLosing, "b"), file("b", turnLosing, "c"), file("c", turnLosing)},
			"[[c] [b] [a]]",
		},
		"settings wait only for the file that takes their resource": {
			[]delivery{file("ns", turnSettings, "taker"), file("taker", turnAdding), file("other", turnAdding)},
			"[[taker] [ns] [other]]",
		},
		"a swap goes together, and before what waits for it": {
			[]delivery{file("a", turnLosing, "b"), file("b", turnLosing, "a"), file("c", turnLosing, "a")},
			"[[a b] [c]]",
		},
		"a file that is not sent is not waited for": {
			[]delivery{file("a", turnLosing, "unchanged"), file("b", turnLosing, "b")},
			"[[a b]]",
		},
	} {
		if got := fmt.Sprint(stages(c.files)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
