package stackset

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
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
	open map[string]bool
	live map[string]string
	fed  [][]string
	// shorten masks secrets, and then cuts.
	shorten func(text string, limit int) string
}

func (v overrideView) show(name, value string) string {
	// Groups move about in their list, so a name that a secret ever fed is hidden in all of them.
	fed := slices.ContainsFunc(v.fed, func(path []string) bool {
		if len(path) > 1 && path[0] == "StackInstancesGroup" {
			return schema.Path(path[2:]).Covers([]string{"ParameterOverrides", name})
		}
		return schema.Path(path).Covers([]string{"Parameters", name}) || slices.Equal(path, []string{"StackInstancesGroup"})
	})
	if fed || !v.open[name] || v.live[name] == template.NoEcho || value == template.NoEcho || secret.Holds(value) {
		return resource.Mask
	}
	return v.shorten(value, driver.MaxValue)
}

// note says what a call leaves in force.
func (v overrideView) note(one step) string {
	var pairs []string
	for _, name := range sortedKeys(one.Overrides) {
		shown := v.show(name, one.Overrides[name])
		if shown != resource.Mask {
			shown = string(resource.Encode(shown))
		}
		pairs = append(pairs, name+"="+shown)
	}
	targets := one.Accounts
	if one.Whole {
		targets = one.Units
	}
	if pairs == nil {
		pairs = []string{"none"}
	}
	return v.shorten(fmt.Sprintf("the overrides of %s in %s will be: %s", firstFew(targets), firstFew(one.Regions), strings.Join(pairs, ", ")), maxNote)
}

func (v overrideView) differences(is, wanted map[string]string) (found []resource.Difference) {
	for _, name := range distinct(slices.Concat(sortedKeys(is), sortedKeys(wanted))) {
		was, exists := is[name]
		value, declared := wanted[name]
		d := resource.Difference{Path: "parameterOverrides." + name, Change: "Modify", Found: v.show(name, was), Wanted: v.show(name, value)}
		switch {
		case !exists:
			d.Change, d.Found = "Add", nil
		case !declared:
			d.Change, d.Wanted = "Remove", nil
		case was == value && d.Found != resource.Mask:
			continue
		}
		found = append(found, d)
	}
	return found
}

// showOverrides adds to a plan the overrides that its calls put in force, and those that they replace.
func (s *session) showOverrides(ctx context.Context, plan *resource.Plan, c comparison, w *work) error {
	steps := slices.DeleteFunc(w.steps(), func(one step) bool { return len(one.Overrides) == 0 && !one.Reset })
	if len(steps) == 0 {
		return nil
	}
	open, err := s.openParameters(ctx)
	if err != nil {
		return err
	}
	v := overrideView{
		open: open, live: specOf(c.live.StackSet).Parameters, fed: s.SecretPaths,
		shorten: func(text string, limit int) string { return s.Shorten.Text(ctx, text, limit) },
	}
	for _, one := range steps[:min(len(steps), maxOverrideNotes)] {
		plan.Notes = append(plan.Notes, v.note(one))
	}
	if more := len(steps) - maxOverrideNotes; more > 0 {
		plan.Notes = append(plan.Notes, fmt.Sprintf("%d more calls set overrides, as the spec has them", more))
	}
	return s.showReplaced(ctx, plan, c, w.overridden, v)
}

// showReplaced compares the overrides of the first few instances with those that they are to have.
func (s *session) showReplaced(ctx context.Context, plan *resource.Plan, c comparison, instances []instance, v overrideView) error {
	var foreign []string
	had := c.memo.overrides()
	for _, one := range instances[:min(len(instances), maxDescribed)] {
		is, err := s.overridesOf(ctx, c.live, one.site)
		if err != nil {
			return err
		}
		r, _ := c.wanted.ruleFor(one, c.memo)
		if i := slices.IndexFunc(plan.Parts, func(part resource.PartChange) bool { return part.Name == one.String() }); i >= 0 {
			plan.Parts[i].Differences = v.differences(is, r.overrides)
		}
		sent := c.sentTo(one, had[one.site])
		for _, name := range sortedKeys(is) {
			value, known := sent[name]
			ours := fingerprint(is) == had[one.site] || known && (value == is[name] || v.show(name, is[name]) == resource.Mask)
			if next, stays := r.overrides[name]; !ours && (!stays || next != is[name]) {
				foreign = append(foreign, name+" in "+one.String())
			}
		}
	}
	if len(foreign) > 0 {
		plan.Destructive = true
		plan.Notes = append(plan.Notes, "replaces overrides that konverge did not set: "+firstFew(foreign))
	}
	if more := len(instances) - maxDescribed; more > 0 {
		plan.Notes = append(plan.Notes, fmt.Sprintf("the present overrides of another %s were not read; they are replaced, even those that konverge did not set", count(more)))
	}
	return nil
}

// sentTo finds, in the earlier specs, the overrides that an instance was last sent.
func (c comparison) sentTo(one instance, digest string) map[string]string {
	for _, before := range c.before {
		if r, _ := before.ruleFor(one, c.memo); r != nil && r.digest == digest {
			return r.overrides
		}
	}
	return nil
}

func (s *session) overridesOf(ctx context.Context, live *liveSet, at site) (map[string]string, error) {
	out, err := s.client.DescribeStackInstance(ctx, &cloudformation.DescribeStackInstanceInput{
		StackSetName: live.StackSetId, CallAs: s.callAs, StackInstanceAccount: &at.target, StackInstanceRegion: &at.region,
	})
	if awserr.Is(err, "StackInstanceNotFoundException") {
		return nil, nil
	}
	if err != nil || out.StackInstance == nil {
		return nil, err
	}
	values := map[string]string{}
	for _, p := range out.StackInstance.ParameterOverrides {
		values[aws.ToString(p.ParameterKey)] = aws.ToString(p.ParameterValue)
	}
	return values, nil
}
