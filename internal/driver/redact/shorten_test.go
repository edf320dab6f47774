package redact

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"konverge/internal/driver"
	"konverge/internal/resource"
)

func TestALargePlanKeepsWhatDestroys(t *testing.T) {
	for _, count := range []int{10, 500, 5000} {
		var plan resource.Plan
		for i := range count {
			plan.Parts = append(plan.Parts, resource.PartChange{
				Name: fmt.Sprint("R", i), Action: "Modify", Differences: []resource.Difference{{Wanted: strings.Repeat("x", driver.MaxValue)}},
			})
		}
		plan.Parts[count-1].Replacement = "True"
		dropParts(&plan)
		at := slices.IndexFunc(plan.Parts, driver.Destroys)
		if at < 0 || plan.Parts[at].Differences == nil {
			t.Errorf("of %d parts, the replacement lost its properties", count)
		}
		if size := len(resource.Encode(plan.Parts)); size > maxParts {
			t.Errorf("%d parts take %d bytes", count, size)
		}
		if cut := count > 10; cut != (len(plan.Notes) > 0) {
			t.Errorf("%d parts have the notes %q", count, plan.Notes)
		}
	}
}
