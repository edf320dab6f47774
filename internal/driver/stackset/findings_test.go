package stackset

import (
	"testing"

	"konverge/internal/resource"
)

func TestConclusion(t *testing.T) {
	unchanged, reported := intent{specUnchanged: true}, intent{specUnchanged: true, leaveDrift: true}
	for name, c := range map[string]struct {
		wanted             string
		live               []string
		asked              intent
		setDiffers, strays bool

		conclusion conclusion
		calls      string
		needsIdle  bool
	}{
		"a new spec that holds":     {wanted: "1 in eu", live: []string{"1/eu"}, conclusion: matches},
		"a clean check":             {wanted: "1 in eu", live: []string{"1/eu"}, asked: unchanged, conclusion: mayHaveDrifted},
		"a new spec":                {wanted: "1 in eu", setDiffers: true, conclusion: needsChange, calls: "UpdateStackSet; add 1 in eu", needsIdle: true},
		"targets known after apply": {asked: intent{targetsUnknown: true}, conclusion: needsChange},
		"a setting drifted":         {setDiffers: true, asked: unchanged, conclusion: mayHaveDrifted, calls: "UpdateStackSet", needsIdle: true},
		"and is left":               {setDiffers: true, asked: reported, conclusion: mayHaveDrifted, calls: "UpdateStackSet"},
		"an instance was deleted":   {wanted: "1 in eu", asked: reported, conclusion: mayHaveDrifted, calls: "add 1 in eu", needsIdle: true},
		"a retry is no repair": {
			wanted: "1 in eu", live: []string{"1/eu FAILED"}, asked: reported, conclusion: needsChange, calls: "update 1 in eu", needsIdle: true},
		"an inoperable instance":         {wanted: "1 in eu", live: []string{"1/eu INOPERABLE"}, conclusion: onlyInoperable, needsIdle: true},
		"others' instance has failed":    {live: []string{"1/eu FAILED"}, conclusion: matches},
		"our update left it so":          {live: []string{"1/eu FAILED"}, asked: intent{updateFailed: true}, conclusion: needsChange, calls: "UpdateStackSet", needsIdle: true},
		"no update would help it":        {live: []string{"1/eu INOPERABLE"}, asked: intent{updateFailed: true}, conclusion: onlyInoperable, needsIdle: true},
		"AWS deploys beyond the spec":    {wanted: "none", strays: true, asked: unchanged, conclusion: deploysBeyondSpec},
		"which does not stop a new spec": {wanted: "1 in eu", strays: true, conclusion: needsChange, calls: "add 1 in eu", needsIdle: true},
	} {
		t.Run(name, func(t *testing.T) {
			compared := comparison{live: setOf(c.live...), wanted: targetsWith(t, c.wanted), memo: memoOf(""), updatesSet: c.setDiffers}
			if c.setDiffers {
				compared.differences = []resource.Difference{{Path: "description"}}
			}
			var strays strayTargets
			if c.strays {
				strays.units = []site{{"ou-a", "eu"}}
			}
			f := newFindings(compared, strays, c.asked)
			if f.conclusion() != c.conclusion || spell(f.calls) != c.calls || f.needsIdleSet() != c.needsIdle {
				t.Fatalf("%s; the calls are %q, and needsIdleSet is %t", f.conclusion(), spell(f.calls), f.needsIdleSet())
			}
		})
	}
}
