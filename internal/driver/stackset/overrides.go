package stackset

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"konverge/internal/awserr"
	"konverge/internal/driver"
	"konverge/internal/driver/template"
	"konverge/internal/resource"
	"konverge/internal/schema"
	"konverge/internal/secret"
)

const (
	// maxDescribed bounds the instances whose overrides a plan reads, since each takes a call.
	maxDescribed = 20
	// maxOverrideNotes bounds the calls whose overrides a plan spells out.
	maxOverrideNotes = 20
	maxNote          = 2000
)

// overrideView shows overrides, masked as parameters are.
type overrideView struct {
	// declared are the wanted template's parameters, and live the set's as AWS shows them.
	declared    map[string]template.Parameter
	live        map[string]string
	secretPaths [][]string
	// shorten masks secrets, and then cuts.
	shorten func(text string, limit int) string
}

// fedBySecret reports whether a secret ever fed a parameter or any override of it. Groups
// move about in their list, so it does not matter which group that was.
func (v overrideView) fedBySecret(name string) bool {
	return slices.ContainsFunc(v.secretPaths, func(path []string) bool {
		if path[0] != groupsField {
			return schema.Path(path).Covers([]string{"Parameters", name})
		}
		insideGroup := schema.Path(path[min(len(path), 2):])
		return insideGroup.Covers([]string{"ParameterOverrides", name})
	})
}

func (v overrideView) show(name, value string) string {
	hiddenByAWS := v.live[name] == template.NoEcho || value == template.NoEcho
	isSecret := v.fedBySecret(name) || secret.Holds(value)
	if hiddenByAWS || isSecret || !echoes(v.declared, name) {
		return resource.Mask
	}
	return v.shorten(value, driver.MaxValue)
}

// note says what a call leaves in force.
func (v overrideView) note(c call) string {
	var pairs []string
	for _, name := range sortedKeys(c.Overrides) {
		shown := v.show(name, c.Overrides[name])
		if shown != resource.Mask {
			shown = string(resource.Encode(shown))
		}
		pairs = append(pairs, name+"="+shown)
	}
	if pairs == nil {
		pairs = []string{"none"}
	}
	targets := c.Accounts
	if c.WholeUnits {
		targets = c.Units
	}
	return v.shorten(fmt.Sprintf("the overrides of %s in %s will be: %s", firstFew(targets), firstFew(c.Regions), strings.Join(pairs, ", ")), maxNote)
}

func (v overrideView) differences(current, wanted map[string]string) (found []resource.Difference) {
	for _, name := range union(sortedKeys(current), sortedKeys(wanted)) {
		was, exists := current[name]
		value, declared := wanted[name]
		d := resource.Difference{Path: "parameterOverrides." + name}
		if exists {
			d.Found = v.show(name, was)
		}
		if declared {
			d.Wanted = v.show(name, value)
		}
		switch {
		case !exists:
			d.Change = "Add"
		case !declared:
			d.Change = "Remove"
		case was != value || d.Found == resource.Mask:
			d.Change = "Modify"
		default:
			continue
		}
		found = append(found, d)
	}
	return found
}

// lostToUpdate names the overrides of an instance that somebody else set, and that the wanted ones would remove or change.
func (v overrideView) lostToUpdate(current, sent, wanted map[string]string) (names []string) {
	for _, name := range sortedKeys(current) {
		sentValue, wasSent := sent[name]
		// A hidden value cannot be compared, so it is taken for the one that was sent.
		ours := wasSent && (sentValue == current[name] || v.show(name, current[name]) == resource.Mask)
		wantedValue, isWanted := wanted[name]
		stays := isWanted && wantedValue == current[name]
		if !ours && !stays {
			names = append(names, name)
		}
	}
	return names
}

// showOverrides adds to a plan the overrides that its calls put in force, and those that they replace.
func (s *session) showOverrides(ctx context.Context, plan *resource.Plan, c comparison, w *work) error {
	calls := where(w.calls(), call.setsOverrides)
	if len(calls) == 0 {
		return nil
	}
	declared, err := s.templateParameters(ctx)
	if err != nil {
		return err
	}
	view := overrideView{
		declared:    declared,
		live:        parameterMap(c.live.Parameters),
		secretPaths: s.SecretPaths,
		shorten:     func(text string, limit int) string { return s.Shorten.Text(ctx, text, limit) },
	}
	for _, one := range atMost(calls, maxOverrideNotes) {
		plan.Notes = append(plan.Notes, view.note(one))
	}
	if more := len(calls) - maxOverrideNotes; more > 0 {
		plan.Notes = append(plan.Notes, fmt.Sprintf("%d more calls set overrides, as the spec has them", more))
	}
	return s.showReplacedOverrides(ctx, plan, c, w.overridden, view)
}

// showReplacedOverrides compares the overrides of the first few instances with those that they are to have.
func (s *session) showReplacedOverrides(ctx context.Context, plan *resource.Plan, c comparison, instances []instance, view overrideView) error {
	var lost []string
	sent := c.memo.overrideFingerprints()
	for _, one := range atMost(instances, maxDescribed) {
		current, err := s.readOverrides(ctx, c.live, one.site)
		if err != nil {
			return err
		}
		r, _ := c.wanted.ruleFor(one, c.memo)
		if i := slices.IndexFunc(plan.Parts, func(part resource.PartChange) bool { return part.Name == one.String() }); i >= 0 {
			plan.Parts[i].Differences = view.differences(current, r.overrides)
		}
		if fingerprint(current) == sent[one.site] {
			continue
		}
		for _, name := range view.lostToUpdate(current, c.earlierOverrides(one, sent[one.site]), r.overrides) {
			lost = append(lost, name+" in "+one.String())
		}
	}
	if len(lost) > 0 {
		plan.Destructive = true
		plan.Notes = append(plan.Notes, "replaces overrides that konverge did not set: "+firstFew(lost))
	}
	if more := len(instances) - maxDescribed; more > 0 {
		plan.Notes = append(plan.Notes, fmt.Sprintf("the present overrides of another %s were not read; they are replaced, even those that konverge did not set", countInstances(more)))
	}
	return nil
}

// earlierOverrides finds, in the earlier specs, an instance's overrides that have a fingerprint.
func (c comparison) earlierOverrides(one instance, digest string) map[string]string {
	for _, earlier := range c.earlier {
		if r, _ := earlier.ruleFor(one, c.memo); r != nil && r.fingerprint == digest {
			return r.overrides
		}
	}
	return nil
}

func (s *session) readOverrides(ctx context.Context, live *liveSet, at site) (map[string]string, error) {
	out, err := s.client.DescribeStackInstance(ctx, &cloudformation.DescribeStackInstanceInput{
		StackSetName: live.StackSetId, CallAs: s.callAs, StackInstanceAccount: &at.target, StackInstanceRegion: &at.region,
	})
	if awserr.Is(err, "StackInstanceNotFoundException") {
		return nil, nil
	}
	if err != nil || out.StackInstance == nil {
		return nil, err
	}
	return parameterMap(out.StackInstance.ParameterOverrides), nil
}
