package intake

import (
	"cmp"
	"time"

	"konverge/internal/facts"
	"konverge/internal/resource"
)

// withDefaults fills in what depends on the type, so that the engine need know none.
func withDefaults(policy resource.Policy, typeName string) resource.Policy {
	own := facts.PolicyOf(typeName)
	policy.Drift = cmp.Or(policy.Drift, own.Drift, resource.DriftCorrect)
	policy.DriftInterval = cmp.Or(policy.DriftInterval, own.DriftInterval, 10*time.Minute)
	policy.Replace = cmp.Or(policy.Replace, own.Replace, resource.ReplaceNever)
	if own.KeepVersions == 0 {
		policy.KeepVersions = 0 // The type has no versions to keep.
	}
	policy.KeepVersions = cmp.Or(policy.KeepVersions, own.KeepVersions, 1)
	return policy
}
