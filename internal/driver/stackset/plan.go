package stackset

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"konverge/internal/driver"
	"konverge/internal/resource"
)

// maxParts bounds the instances that a plan lists for each action.
const maxParts = 200

// customRolePrefix begins the execution role that a service-managed set makes from a template of its own.
const customRolePrefix = "stacksets-exec-custom-"

func count(instances int) string {
	if instances == 1 {
		return "1 instance"
	}
	return fmt.Sprint(instances, " instances")
}

func sitesOf(instances []instance) (sites []site) {
	for _, one := range instances {
		sites = append(sites, one.site)
	}
	return sites
}

func isUnit(at site) bool { return strings.Contains(at.target, "-") }

// plan shows a chain of calls as one change.
func (s *session) plan(action resource.Action, differences []resource.Difference, c comparison, w *work, next call) resource.Plan {
	plan := resource.Plan{Action: action, Differences: differences}
	changed := w.changed
	if c.updating {
		changed = where(c.live.instances, func(one instance) bool {
			_, removed := slices.BinarySearchFunc(w.removed, one.site, instance.compare)
			return !removed && !one.inoperable()
		})
	}
	fate := "Delete"
	if next.Retain {
		fate = "Retain"
	}
	addParts(&plan, "adds", w.added, resource.PartChange{Action: "Add"})
	addParts(&plan, "updates", sitesOf(changed), resource.PartChange{Action: "Modify"})
	addParts(&plan, "removes", slices.Concat(sitesOf(w.removed), w.dropped), resource.PartChange{Action: "Remove", PolicyAction: fate})
	plan.Destructive = len(w.removed) > 0 || slices.ContainsFunc(differences, func(d resource.Difference) bool {
		return d.Change == "Remove" && !strings.HasPrefix(d.Path, "tags.")
	})
	plan.DropsSetting = slices.ContainsFunc(differences, func(d resource.Difference) bool {
		return d.Path == "autoDeployment.dependsOn" && d.Change == "Modify" && d.Wanted == ""
	})
	if !next.Retain {
		plan.Removals = len(w.removed)
	}
	if c.updating && len(changed) > 0 && slices.ContainsFunc(differences, func(d resource.Difference) bool {
		return d.Path == "template" || strings.HasPrefix(d.Path, "parameters.")
	}) || slices.ContainsFunc(w.changed, instance.current) {
		plan.Destructive = true
		plan.Notes = append(plan.Notes, "a StackSet has no change sets, so the update may replace or remove resources in its stacks")
	}
	if slices.ContainsFunc(w.added, isUnit) && len(w.removed) > 0 {
		plan.Notes = append(plan.Notes, "an instance whose account proves to be in an added unit is kept")
	}
	if role := aws.ToString(c.live.ExecutionRoleName); c.updating && strings.HasPrefix(role, customRolePrefix) {
		plan.Destructive = true
		plan.Notes = append(plan.Notes, "konverge sends no execution role template, so CloudFormation may use its default role in place of "+role)
	}
	if s.unsure {
		plan.Notes = append(plan.Notes, "its instances are "+resource.Unknown)
	}
	return plan
}

func addParts(plan *resource.Plan, verb string, sites []site, like resource.PartChange) {
	if len(sites) == 0 {
		return
	}
	for _, at := range sites[:min(len(sites), maxParts)] {
		if like.Name, like.Type = at.String(), "instance"; isUnit(at) {
			like.Type = "every account of the unit"
		}
		plan.Parts = append(plan.Parts, like)
	}
	instances := len(slices.DeleteFunc(slices.Clone(sites), isUnit))
	if instances == 0 && len(sites) <= maxParts {
		return
	}
	note := verb + " " + count(instances)
	if instances < len(sites) {
		note += " and whole units"
	}
	if len(sites) > maxParts {
		// The fingerprint makes an approval cover those that are not listed, and no others.
		note += fmt.Sprintf(", of which the first %d are listed (fingerprint %s)", maxParts, resource.Digest(fmt.Sprint(sites))[:12])
	}
	plan.Notes = append(plan.Notes, note)
}

// replacement is the change for a set whose name or permission model is not the spec's, or nil.
func replacement(live *liveSet, wanted spec) *driver.Change {
	plan := resource.Plan{Action: resource.ActionReplace, Destructive: true, Removals: len(live.instances)}
	differ := func(path, is, want string) {
		if is != want {
			plan.Differences = append(plan.Differences, resource.Difference{Path: path, Change: "Modify", Found: is, Wanted: want, Recreation: "Always"})
		}
	}
	differ("stackSetName", aws.ToString(live.StackSetName), wanted.StackSetName)
	differ("permissionModel", string(live.PermissionModel), string(wanted.PermissionModel))
	if plan.Differences == nil {
		return nil
	}
	addParts(&plan, "removes", sitesOf(live.instances), resource.PartChange{Action: "Remove"})
	return &driver.Change{Plan: plan, Replace: driver.CreateFirst}
}
