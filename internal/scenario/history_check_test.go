package scenario

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"konverge/internal/sandbox/cloudcontrol"
)

func tag(r cloudcontrol.Resource, key string) string {
	tags, _ := r.Properties["Tags"].([]any)
	for _, one := range tags {
		if pair, _ := one.(map[string]any); pair["Key"] == key {
			return fmt.Sprint(pair["Value"])
		}
	}
	return ""
}

func (h *story) inAWS() map[string][]cloudcontrol.Resource {
	all := map[string][]cloudcontrol.Resource{}
	for _, r := range h.Resources("") {
		if name := tag(r, "name"); name != "" {
			all[name], h.names[r.Identifier] = append(all[name], r), name
		}
	}
	return all
}

// check holds at every moment.
func (h *story) check() {
	inAWS := h.inAWS()
	for name, found := range inAWS {
		if len(found) > 1 {
			h.T.Fatalf("made twice: %s", name)
		}
	}
	for _, change := range h.CloudControl().History()[h.judged:] {
		h.judged++
		name := h.names[change.Identifier]
		switch undeclared := h.undeclared[name]; {
		case change.ByHand || h.doomed[change.Identifier]:
		case strings.HasSuffix(change.Identifier, "/clash"):
			h.T.Fatalf("touched what it does not own: %s %s", change.Operation, change.Identifier)
		case change.Operation == "DELETE" && name != "" && (undeclared.IsZero() || change.Time.Sub(undeclared) < storyGrace):
			h.T.Fatalf("deleted while declared, or within the grace period: %s at %s", name, change.Time)
		}
	}
	for _, r := range h.Records() {
		h.checkConditions(r)
		name := r.Key.Short()
		wanted, _ := r.Lookup([]string{"spec", "tags", "value"})
		switch matches := len(inAWS[name]) == 1 && tag(inAWS[name][0], "value") == fmt.Sprint(wanted); {
		case !r.Ready():
		case matches:
			h.endExcuses(name)
		case !h.tampered[name]:
			h.T.Fatalf("Ready is not true: %s wants %v and AWS has %v\n%s", name, wanted, inAWS[name], history(r))
		}
	}
}

// endExcuses makes a resource that is truly Ready subject to every check again.
func (h *story) endExcuses(name string) {
	if h.file[name] != "" {
		delete(h.undeclared, name)
	}
	if name != appStack || strings.HasSuffix(string(h.stackStatus()), "_COMPLETE") {
		delete(h.tampered, name)
	}
}

// awaitingAPerson are the resources whose create was lost in an outage, and those tied to them by a reference.
func (h *story) awaitingAPerson() map[string]bool {
	stuck := map[string]bool{}
	for _, r := range h.Records() {
		if !r.Failure.OutcomeUnknown() {
			continue
		}
		if !h.hadOutage {
			h.T.Fatalf("needs a person without an outage: %s\n%s", r.Key, history(r))
		}
		stuck[r.Key.Short()] = true
	}
	if stuck["SQSQueue/q0"] || stuck["SQSQueue/user"] {
		stuck["SQSQueue/q0"], stuck["SQSQueue/user"] = true, true
	}
	return stuck
}

// end stops the faults. All must then converge, and stay so.
func (h *story) end() {
	h.heal()
	h.Advance(4 * time.Minute)
	h.Settle()
	h.Advance(3 * time.Minute)
	h.Settle()
	h.check()
	inAWS, stuck := h.inAWS(), h.awaitingAPerson()
	for _, name := range cast {
		r, declared := h.Record(name), h.file[name] != ""
		switch {
		case stuck[name]:
		case !declared && (r.Exists() || len(inAWS[name]) > 0):
			h.T.Fatalf("left behind: %s is %s (%s) and AWS has %d\n%s", name, r.State.Reason, r.State.Message, len(inAWS[name]), history(r))
		case declared && name == "SQSQueue/clash":
			h.Expect(name, "AlreadyExists")
		case declared:
			h.Expect(name, "Ready")
			if len(inAWS[name]) != 1 || tag(inAWS[name][0], "value") != strconv.Itoa(h.value[name]) || name != appStack && r.Object.Identifier != inAWS[name][0].Identifier {
				h.T.Fatalf("did not converge: %s wants %d and AWS has %v; it has %v", name, h.value[name], inAWS[name], slices.Sorted(maps.Keys(inAWS)))
			}
		}
	}
	want := len(inAWS[appStack])
	if stacks := h.Stacks(); len(stacks) != want && !stuck[appStack] {
		h.T.Fatalf("left behind: AWS has the stacks %v, and should have %d", stacks, want)
	}
	h.Changes()
	h.Advance(3 * time.Minute)
	if changes := h.Changes(); len(changes) > 0 {
		h.T.Fatalf("did not stay converged: %v", changes)
	}
}
