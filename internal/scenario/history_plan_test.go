package scenario

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"konverge/internal/api"
	"konverge/internal/resource"
	"konverge/internal/sandbox/cloudcontrol"
)

// planAndApply makes a commit at a quiet moment, and checks that what its plan says then happens.
func (h *estate) planAndApply() {
	h.becomeQuiet()
	h.editSome(h.edits)
	if h.hasTypos() {
		h.deliver()
		return
	}
	h.tell("plan, and then apply")
	planning := &cliRun{dir: h.checkOut(withoutProbe(h.tree)), args: []string{"plan", "-o", "json", "--prune", "--root", ".", "."}}
	h.runTogether(planning)
	var plan struct{ Resources []api.Forecast }
	h.Must(json.Unmarshal(planning.stdout.text.Bytes(), &plan))

	before, bucketBefore := h.changesSeen, maps.Clone(h.bucket)
	h.apply(h.newApply(h.tree))
	h.awaitRest()
	// An apply uploads in stages, so a resource may be acted on before the file that holds its target is read.
	isStaged := len(slices.DeleteFunc(sortedKeys(h.bucket), func(key string) bool { return h.bucket[key] == bucketBefore[key] })) > 1
	written := map[string][]string{}
	for _, change := range h.CloudControl().History()[before:] {
		if thing := tag(change.Properties, "thing"); !h.isByStack(change) || thing == stackThing {
			written[thing] = append(written[thing], change.Operation)
		}
	}
	for _, forecast := range plan.Resources {
		h.tell("plan for %s: %s %s %s", forecast.Key, forecast.Action, forecast.Reason, holdCodes(forecast))
	}
	for _, forecast := range plan.Resources {
		if h.dependsOnOrder(forecast.Key, plan.Resources) || isStaged && slices.Contains(holdCodes(forecast), resource.CodeNotReady) {
			continue
		}
		if problem := h.compare(forecast, written[thingOf(forecast.Key)]); problem != "" {
			h.T.Fatalf("plan: it said %s %s %s of %s, but %s", forecast.Action, forecast.Reason, holdCodes(forecast), forecast.Key, problem)
		}
	}
}

// dependsOnOrder reports whether a resource's fate depends on which of the commit's files is acted on first.
// That is so if the commit undeclares what it refers to, or if the stack takes or gives up its queue.
func (h *estate) dependsOnOrder(key resource.Key, plan []api.Forecast) bool {
	d := h.tree[thingOf(key)]
	changesOwner := func(part resource.PartChange) bool {
		return strings.HasPrefix(part.Name, thingOf(key)+"e") && part.Action != "Modify"
	}
	for _, other := range plan {
		_, isDeclared := h.tree[thingOf(other.Key)]
		if thingOf(other.Key) == thingOf(d.target) && !isDeclared || slices.ContainsFunc(other.Parts, changesOwner) {
			return true
		}
	}
	return d.target.Name != "" && h.dependsOnOrder(d.target, plan)
}

// becomeQuiet ends the faults, finishes the uploads, and waits out the slowest recovery and a drift check.
func (h *estate) becomeQuiet() {
	h.disarm("")
	h.correct("")
	h.uploadEverything()
	h.pass(6 * time.Minute)
	h.awaitRest()
}

// awaitRest waits until a grace period and a recheck have gone by with no change in AWS.
func (h *estate) awaitRest() {
	for seen := -1; seen != h.changesSeen; {
		seen = h.changesSeen
		h.pass(storyGrace + 70*time.Second)
	}
}

func holdCodes(forecast api.Forecast) (codes []resource.Code) {
	for _, hold := range forecast.Holds {
		codes = append(codes, hold.Code)
	}
	return codes
}

// compare says how a forecast has not come true. written are the operations on its thing's objects.
func (h *estate) compare(forecast api.Forecast, written []string) string {
	r := h.Record(fullName(forecast.Key))
	state := fmt.Sprintf("it is %s (%s), after %v", r.State.Reason, r.State.Message, written)
	if thingOf(r.Key) == probeThing {
		return ""
	}
	// A plan shows no hold on a resource that it would leave as it is.
	isIdle := r.State.Reason == resource.Paused || r.State.Blocker.Code == resource.CodeNotReady && len(forecast.Holds) == 0
	if forecast.Action == resource.ActionNone && isIdle && len(written) == 0 {
		return ""
	}
	if len(forecast.Holds) > 0 || forecast.Reason != "" {
		h.oracle.tally.count(checkPlanHold)
		// A resource that needs nothing until its target has changed stays Ready meanwhile.
		staysReady := r.Ready() && slices.Contains(holdCodes(forecast), resource.CodeNotReady) && len(written) == 0
		if !staysReady && r.State.Reason != forecast.Reason && !slices.Contains(holdCodes(forecast), r.State.Blocker.Code) {
			return state
		}
		return ""
	}
	if forecast.Action != resource.ActionNone {
		h.oracle.tally.count(checkPlan)
	}
	var happened bool
	switch did := func(operation string) bool { return slices.Contains(written, operation) }; forecast.Action {
	case resource.ActionDelete:
		happened = r.State.Reason == resource.Deleted
	case resource.ActionAbandon:
		happened = r.State.Reason == resource.Abandoned && !did(cloudcontrol.Delete)
	case resource.ActionCreate, resource.ActionReplace:
		happened = r.Ready() && (did(cloudcontrol.Create) || r.Key.Global())
	case resource.ActionNone:
		happened = r.Ready() && !did(cloudcontrol.Create) && !did(cloudcontrol.Update)
	default:
		happened = r.Ready() && !did(cloudcontrol.Create)
	}
	if !happened {
		return state
	}
	return ""
}
