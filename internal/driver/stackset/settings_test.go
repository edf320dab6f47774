package stackset

import (
	"cmp"
	"testing"

	"konverge/internal/resource"
	"konverge/internal/schema"
)

func TestHowASettingDiffers(t *testing.T) {
	for name, c := range map[string]struct {
		// An empty value is one that is not there. sealed is wanted, unless a secret feeds it.
		path, live, wanted, sealed, sent string
		ignored                          bool
		change                           string
	}{
		"the same":                  {path: "tags.a", live: "x", wanted: "x"},
		"new":                       {path: "tags.a", wanted: "x", change: "Add"},
		"changed":                   {path: "tags.a", live: "x", wanted: "y", change: "Modify"},
		"ignored":                   {path: "tags.a", live: "x", wanted: "y", ignored: true},
		"somebody else's":           {path: "tags.a", live: "x"},
		"no longer declared":        {path: "tags.a", live: "false", sent: "false", change: "Remove"},
		"already gone":              {path: "tags.a", sent: "x"},
		"a secret's value":          {path: "parameters.A", live: "x", wanted: "x", sealed: "placeholder"},
		"hidden, and as sent":       {path: "parameters.A", live: "****", wanted: "x", sealed: "placeholder", sent: "placeholder"},
		"hidden, and not as sent":   {path: "parameters.A", live: "****", wanted: "y", sent: "x", change: "Modify"},
		"hidden, and never sent":    {path: "parameters.A", live: "****", wanted: "x", change: "Modify"},
		"a description cannot go":   {path: "description", live: "x", sent: "x"},
		"a switch is turned off":    {path: managedPath, live: "true", sent: "true", change: "Remove"},
		"one that is off stays off": {path: managedPath, live: "false", sent: "true"},
	} {
		only := func(value string) map[string]string {
			if value == "" {
				return nil
			}
			return map[string]string{c.path: value}
		}
		compared := settingsComparison{live: only(c.live), wanted: only(c.wanted), sealed: only(cmp.Or(c.sealed, c.wanted)), memo: &memo{}}
		if c.sent != "" {
			compared.memo.Settings = only(resource.Digest(c.sent))
		}
		if c.ignored {
			compared.ignored = []schema.Path{modelPath(c.path)}
		}
		var change string
		for _, d := range compared.differences() {
			change += d.Change
		}
		if change != c.change {
			t.Errorf("%s: the change is %q", name, change)
		}
	}
}
