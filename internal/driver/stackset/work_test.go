package stackset

import (
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

func TestWork(t *testing.T) {
	const deployedA = `"units":{"ou-a/eu":{}}`
	for name, c := range map[string]struct {
		wanted, earlier, memo string
		live                  []string
		// automatic is a unit that AWS deploys to by itself.
		automatic               string
		updatesSet, keepForeign bool
		calls                   string
	}{
		"no targets leave instances alone": {live: []string{"1/eu FAILED"}},
		"an empty list removes them":       {wanted: "none", live: []string{"1/eu", "2/eu"}, calls: "remove 1 2 in eu"},
		"new accounts share a call":        {wanted: "1 2 in eu us", calls: "add 1 2 in eu us"},
		"a call reaches nothing that is there": {
			wanted: "1 2 in eu us", live: []string{"1/eu"}, calls: "add 1 in us; add 2 in eu us"},
		"removals come last": {
			wanted: "2 3 in eu", live: []string{"1/eu", "3/eu FAILED"}, calls: "add 2 in eu; update 3 in eu; remove 1 in eu"},
		"an update of the set is retry enough": {wanted: "1 in eu", live: []string{"1/eu FAILED"}, updatesSet: true},
		"an inoperable instance is skipped":    {wanted: "1 in eu K=V", live: []string{"1/eu INOPERABLE"}},

		"overrides as they were sent": {wanted: "1 in eu K=V", live: []string{"1/eu"}, memo: overridden},
		"other overrides":             {wanted: "1 in eu K=W", live: []string{"1/eu"}, memo: overridden, calls: "update 1 in eu K=W"},
		"a retry clears no overrides": {
			wanted: "1 2 in eu", live: []string{"1/eu", "2/eu FAILED"}, memo: overridden, calls: "update 1 in eu cleared; update 2 in eu"},
		"an account's own group governs": {wanted: "ou-a in eu; ou-a 1 in eu K=V", calls: "add ou-a 1 in eu K=V; add ou-a !1 in eu"},

		"a foreign instance is removed": {wanted: "1 in eu", live: []string{"1/eu", "2/eu"}, calls: "remove 2 in eu"},
		"or is kept":                    {wanted: "1 in eu", live: []string{"1/eu", "2/eu"}, keepForeign: true},
		"one that was declared is not foreign": {
			wanted: "1 in eu", earlier: "1 2 in eu", live: []string{"1/eu", "2/eu"}, keepForeign: true, calls: "remove 2 in eu"},
		"one that AWS added despite a filter stays": {wanted: "ou-a 1 in eu", live: []string{"1/eu ou-a", "2/eu ou-a"}, automatic: "ou-a/eu"},
		"unless it is excluded by name": {
			wanted: "ou-a !2 in eu", live: []string{"1/eu ou-a", "2/eu ou-a"}, memo: deployedA, automatic: "ou-a/eu", calls: "remove ou-a 2 in eu"},

		"a deployed unit":            {wanted: "ou-a in eu", live: []string{"1/eu ou-a"}, memo: deployedA},
		"a unit lost its instances":  {wanted: "ou-a in eu", memo: deployedA, calls: "add ou-a in eu"},
		"a unit lost its accounts":   {wanted: "ou-a in eu", memo: deployedA, automatic: "ou-a/eu"},
		"a unit was empty all along": {wanted: "ou-a in eu", memo: `"units":{"ou-a/eu":{"empty":true}}`},
		"a unit excludes fewer": {
			wanted: "ou-a in eu", live: []string{"1/eu ou-a"}, memo: `"units":{"ou-a/eu":{"except":["2"]}}`, calls: "add ou-a !1 in eu"},
		"the root holds every unit": {wanted: "r-1 in eu", live: []string{"1/eu ou-a"}, memo: `"units":{"r-1/eu":{"empty":true}}`},
		"a unit is known to hold another's account": {
			wanted: "ou-a in eu", live: []string{"1/eu ou-a", "2/eu ou-b"}, memo: deployedA + `,"within":{"2":["ou-a"]}`},
		"a unit may hold another's account": {
			wanted: "ou-a in eu", live: []string{"1/eu ou-a", "2/eu ou-b"}, memo: `"units":{"ou-a/eu":{"shielded":true}}`,
			calls: "add ou-a !1 in eu; remove ou-b 2 in eu"},
		"an empty unit is dropped, out of reach of any instance": {
			wanted: "ou-b 1 in eu", live: []string{"1/eu ou-b"}, memo: deployedA, calls: "remove ou-a !1 in eu"},
		"one that AWS follows is dropped": {wanted: "none", automatic: "ou-a/eu", calls: "remove ou-a in eu"},
		"but only once":                   {wanted: "none", automatic: "ou-a/eu", memo: `"dropped":["ou-a/eu"]`},
	} {
		t.Run(name, func(t *testing.T) {
			compared := comparison{
				live: setOf(c.live...), wanted: targetsWith(t, c.wanted), earlier: []*targets{targetsWith(t, c.earlier)},
				memo: memoOf(c.memo), updatesSet: c.updatesSet, keepForeign: c.keepForeign,
			}
			if c.automatic != "" {
				compared.live.AutoDeployment = &types.AutoDeployment{Enabled: new(true)}
				compared.autoTargets = map[site]bool{parseSite(c.automatic): true}
			}
			if got := spell(compared.work().calls()); got != c.calls {
				t.Fatalf("the calls are %q, not %q", got, c.calls)
			}
		})
	}
}

func TestGroupsMayOverlapOnlyIfTheyAgree(t *testing.T) {
	for groups, accepted := range map[string]bool{
		"1 in eu; 1 2 in eu":           true,
		"1 in eu K=V; 1 in us K=W":     true,
		"ou-a in eu; ou-a 1 in eu K=V": true,
		"1 in eu K=V; 1 in eu K=W":     false,
		"ou-a in eu; ou-a !1 in eu":    false,
	} {
		if _, bad := targetsOf(specWith(groups)); (bad == nil) != accepted {
			t.Errorf("%s: %v", groups, bad)
		}
	}
}

func TestNarrowRemovals(t *testing.T) {
	for name, c := range map[string]struct {
		planned, wanted, memo string
		live                  []string
		calls                 string
	}{
		"as planned":                     {planned: "remove 1 2 in eu", wanted: "none", live: []string{"1/eu", "2/eu"}, calls: "remove 1 2 in eu"},
		"one has gone":                   {planned: "remove 1 2 in eu", wanted: "none", live: []string{"2/eu"}, calls: "remove 2 in eu"},
		"a newcomer was not approved":    {planned: "remove 1 in eu", wanted: "none", live: []string{"1/eu", "1/us", "2/eu"}, calls: "remove 1 in eu"},
		"one proved to be in a new unit": {planned: "remove ou-b 1 in eu", wanted: "ou-a in eu", live: []string{"1/eu ou-b"}, memo: `"within":{"1":["ou-a"]}`},
		"a unit skips new instances too": {planned: "remove ou-b !1 in eu", wanted: "ou-a in eu", live: []string{"2/eu ou-a"}, calls: "remove ou-b !1 !2 in eu"},
	} {
		if got := spell(narrowRemovals([]call{callOf(c.planned)}, setOf(c.live...), targetsWith(t, c.wanted), memoOf(c.memo))); got != c.calls {
			t.Errorf("%s: the calls are %q, not %q", name, got, c.calls)
		}
	}
}

func TestRectanglesCoverEachSiteOnceAndNoOther(t *testing.T) {
	all := everySite([]string{"1", "2", "3", "4"}, []string{"ap", "eu", "us"})
	for chosen := range 1 << len(all) {
		var sites []site
		for i, at := range all {
			if chosen&(1<<i) != 0 {
				sites = append(sites, at)
			}
		}
		areas, covered := rectangles(sites), map[site]int{}
		for _, area := range areas {
			for _, at := range everySite(area.targets, area.regions) {
				covered[at]++
			}
		}
		wrong := where(sites, func(at site) bool { return covered[at] != 1 })
		if len(covered) != len(sites) || len(wrong) > 0 || len(areas) > 3 {
			t.Fatalf("%v is covered by %v", sites, areas)
		}
	}
}

func TestACallNamesAtMostFiftyUnits(t *testing.T) {
	w := &work{}
	for i := range maxUnits + 1 {
		w.addUnit(site{fmt.Sprint("ou-", i), "eu"}, &rule{}, nil)
	}
	if calls := w.calls(); len(calls) != 2 || len(calls[0].Units) != maxUnits || len(calls[1].Units) != 1 {
		t.Fatal(spell(calls))
	}
}
