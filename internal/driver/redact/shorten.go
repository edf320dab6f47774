package redact

import (
	"context"
	"fmt"
	"slices"

	"konverge/internal/driver"
	"konverge/internal/resource"
	"konverge/internal/secret"
)

// maxParts bounds the bytes of a plan's parts, which go into a record and an event.
const maxParts = 100_000

// shortener implements driver.Shortener.
type shortener struct{ masker *masker }

func (s shortener) Text(ctx context.Context, text string, limit int) string {
	return resource.Truncate(s.masker.text(ctx, text), limit)
}

func (s shortener) Whole(ctx context.Context, text string, noEcho secret.NoEcho) string {
	return noEcho.Text(s.masker.text(ctx, text))
}

func (s shortener) Quote(ctx context.Context, words string, limit int, noEcho secret.NoEcho) string {
	if words == "" {
		return ""
	}
	redactor, ok := s.masker.need(ctx)
	if !ok || redactor.Blind {
		return ""
	}
	return resource.Truncate(noEcho.Message(redactor.Message(words)), limit)
}

func (s shortener) Summary(ctx context.Context, differences []resource.Difference) string {
	return resource.Summarize(s.masker.plan(ctx, resource.Plan{Differences: differences}).Differences)
}

func (s shortener) Plan(ctx context.Context, plan resource.Plan) (resource.Plan, error) {
	plan = s.masker.plan(ctx, plan)
	cutValues(plan.Differences)
	for i := range plan.Parts {
		part := &plan.Parts[i]
		cutValues(part.Differences)
		part.Differences = withoutRepeats(part.Differences)
	}
	dropParts(&plan)
	return plan, s.masker.lost
}

func cutValues(differences []resource.Difference) {
	for i := range differences {
		d := &differences[i]
		if text, ok := d.Found.(string); ok {
			d.Found = resource.Truncate(text, driver.MaxValue)
		}
		if text, ok := d.Wanted.(string); ok {
			d.Wanted = resource.Truncate(text, driver.MaxValue)
		}
		if d.Drift != nil {
			d.Drift.Actual = resource.Truncate(d.Drift.Actual, driver.MaxValue)
			d.Drift.Previous = resource.Truncate(d.Drift.Previous, driver.MaxValue)
		}
	}
}

// withoutRepeats keeps the first of the differences that read alike. A change set gives
// one change of a parameter twice, as a static and as a dynamic detail.
func withoutRepeats(differences []resource.Difference) []resource.Difference {
	seen := map[string]bool{}
	return slices.DeleteFunc(differences, func(d resource.Difference) bool {
		digest := resource.Digest(d)
		repeated := seen[digest]
		seen[digest] = true
		return repeated
	})
}

// dropParts shortens a plan that is too large. What destroys something is the last to go.
func dropParts(plan *resource.Plan) {
	size := len(resource.Encode(plan.Parts))
	var stripped, dropped int
	for _, destructive := range []bool{false, true} {
		for i := len(plan.Parts) - 1; i >= 0 && size > maxParts; i-- {
			part := &plan.Parts[i]
			if driver.Destroys(*part) == destructive && part.Differences != nil {
				size -= len(resource.Encode(part.Differences))
				part.Differences = nil
				stripped++
			}
		}
		for i := len(plan.Parts) - 1; i >= 0 && size > maxParts; i-- {
			part := plan.Parts[i]
			if driver.Destroys(part) == destructive {
				size -= len(resource.Encode(part))
				plan.Parts = slices.Delete(plan.Parts, i, i+1)
				dropped++
			}
		}
	}
	if stripped+dropped > 0 {
		plan.Notes = append(plan.Notes, fmt.Sprintf(
			"too large to show whole: the properties of %d resources and %d whole resources are left out, replacements and removals last", stripped, dropped))
	}
}
