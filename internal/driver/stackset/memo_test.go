package stackset

import "testing"

// The memos are written out as JSON, since that is stored and must not change.
func TestWhatTheMemoTakesFromACall(t *testing.T) {
	for name, c := range map[string]struct {
		before, call, wanted string
		live                 []string
		after                string
	}{
		"overrides go to those reached": {call: "add 1 in eu K=V", live: []string{"1/eu", "1/us", "2/eu"}, after: overridden},
		"even if they failed":           {call: "update 1 in eu K=V", live: []string{"1/eu FAILED"}, after: overridden},
		"they are cleared":              {before: overridden, call: "update 1 in eu", live: []string{"1/eu"}},
		"they go with their instance":   {before: overridden, call: "remove 1 in eu"},
		"they stay if it does":          {before: overridden, call: "remove 1 in eu", live: []string{"1/eu INOPERABLE"}, after: overridden},
		"a unit is deployed":            {call: "add ou-a in eu", wanted: "ou-a in eu", live: []string{"1/eu ou-a"}, after: `"units":{"ou-a/eu":{}}`},
		"an empty one, once dropped": {
			before: `"dropped":["ou-a/eu"]`, call: "add ou-a !2 in eu", wanted: "ou-a !2 in eu", after: `"units":{"ou-a/eu":{"except":["2"],"empty":true}}`},
		"it skipped an account": {
			call: "add ou-a !2 in eu", wanted: "ou-a in eu", live: []string{"1/eu ou-a", "2/eu ou-b"}, after: `"units":{"ou-a/eu":{"shielded":true}}`},
		"it reached another's account": {
			call: "add ou-a in eu", wanted: "ou-a in eu", live: []string{"1/eu ou-a", "2/eu ou-b op=this", "3/eu ou-b op=other"},
			after: `"units":{"ou-a/eu":{}},"within":{"2":["ou-a"]}`},
		"a unit is dropped": {before: `"units":{"ou-a/eu":{}}`, call: "remove ou-a in eu", after: `"dropped":["ou-a/eu"]`},
		"an account is excluded": {
			before: `"units":{"ou-a/eu":{},"ou-a/us":{}}`, call: "remove ou-a 2 in eu", wanted: "ou-a !2 in eu", live: []string{"1/eu ou-a"},
			after: `"units":{"ou-a/eu":{"except":["2"]},"ou-a/us":{}}`},
	} {
		m := memoOf(c.before)
		m.recordInstanceCall(callOf(c.call), "this", setOf(c.live...), targetsWith(t, c.wanted))
		if got := m.String(); got != "{"+c.after+"}" {
			t.Errorf("%s: the memo is %s", name, got)
		}
	}
}
