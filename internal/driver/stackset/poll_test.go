package stackset

import (
	"strings"
	"testing"
)

func TestWhatStopsAChain(t *testing.T) {
	failed, running, stuck := setOf("1/eu FAILED").instances, setOf("1/eu RUNNING").instances, setOf("1/eu INOPERABLE").instances
	missing := []site{{"2", "eu"}}
	for name, c := range map[string]struct {
		result callResult
		// problem is a part of the message, or "" if the chain goes on.
		problem string
	}{
		"success":                        {callResult{status: "SUCCEEDED", deploysEnded: true}, ""},
		"a tolerated failure":            {callResult{status: "SUCCEEDED", notCurrent: failed}, ""},
		"but not before a removal":       {callResult{status: "SUCCEEDED", notCurrent: failed, deploysEnded: true}, "not CURRENT: 1/eu FAILED"},
		"a failure beyond the tolerance": {callResult{status: "FAILED", notCurrent: failed}, "not CURRENT: 1/eu FAILED"},
		"one that AWS has only begun":    {callResult{status: "SUCCEEDED", notCurrent: running, deploysEnded: true}, ""},
		"a stop":                         {callResult{status: "STOPPED", reason: "by hand"}, "ended STOPPED by hand"},
		"an account is yet to be added":  {callResult{status: "SUCCEEDED", missing: missing}, ""},
		"or never was":                   {callResult{status: "SUCCEEDED", missing: missing, deploysEnded: true}, "made no instance for 2/eu"},
		"a removal is never tolerated":   {callResult{status: "SUCCEEDED", notRemoved: stuck}, "could not be removed: 1/eu INOPERABLE; " + inoperableAdvice},
	} {
		c.result.live = setOf("1/eu")
		if got := c.result.problem(); (got == "") != (c.problem == "") || !strings.Contains(got, c.problem) {
			t.Errorf("%s: the problem is %q", name, got)
		}
	}
}

func TestNotRemovedAreOnlyThoseThatACallNamed(t *testing.T) {
	live := setOf("1/eu ou-a", "1/us ou-a", "2/eu ou-b", "3/eu ou-a")
	for text, want := range map[string]string{"remove ou-a 1 2 in eu": "1/eu", "remove ou-a !1 in eu": "", "update ou-a 1 in eu": ""} {
		if got := listSites(sitesOf(callOf(text).notRemoved(live))); got != want {
			t.Errorf("after %s: %q", text, got)
		}
	}
}
