package stackset

import (
	"testing"

	"konverge/internal/resource"
)

func TestWhatMakesAPlanDestructive(t *testing.T) {
	for name, c := range map[string]struct {
		wanted       string
		live         []string
		path, change string
		retain       bool

		destructive bool
		removals    int
	}{
		"an instance is added":         {wanted: "1 in eu"},
		"one is retried":               {wanted: "1 in eu", live: []string{"1/eu FAILED"}},
		"one gets overrides":           {wanted: "1 in eu K=V", live: []string{"1/eu"}, destructive: true},
		"one is deleted":               {wanted: "none", live: []string{"1/eu"}, destructive: true, removals: 1},
		"one is retained":              {wanted: "none", live: []string{"1/eu"}, retain: true, destructive: true},
		"a new template":               {live: []string{"1/eu"}, path: "template", change: "Modify", destructive: true},
		"a new template for no stacks": {path: "template", change: "Modify"},
		"a new parameter value":        {live: []string{"1/eu"}, path: "parameters.A", change: "Modify", destructive: true},
		"a new description":            {live: []string{"1/eu"}, path: "description", change: "Modify"},
		"a tag is removed":             {live: []string{"1/eu"}, path: "tags.a", change: "Remove"},
		"a setting is removed":         {path: managedPath, change: "Remove", destructive: true},
	} {
		compared := comparison{live: setOf(c.live...), wanted: targetsWith(t, c.wanted), memo: memoOf(""), updatesSet: c.path != ""}
		if c.path != "" {
			compared.differences = []resource.Difference{{Path: c.path, Change: c.change}}
		}
		plan := new(session).plan(resource.ActionUpdate, compared, compared.work(), c.retain)
		if plan.Destructive != c.destructive || plan.Removals != c.removals {
			t.Errorf("%s: the plan is %s", name, resource.Encode(plan))
		}
	}
}
