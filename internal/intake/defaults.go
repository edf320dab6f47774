package intake

import (
	"cmp"
	"time"

	"konverge/internal/resource"
)

var (
	ordinary        = resource.Policy{Drift: resource.DriftCorrect, DriftInterval: 10 * time.Minute, Replace: resource.ReplaceNever, KeepVersions: 1}
	registryVersion = resource.Policy{Replace: resource.ReplaceAllow, KeepVersions: 5}

	typeDefaults = map[string]resource.Policy{
		"AWS::CloudFormation::Stack":           {Drift: resource.DriftReport, DriftInterval: time.Hour},
		"AWS::CloudFormation::StackSet":        {Drift: resource.DriftReport, DriftInterval: 24 * time.Hour},
		"AWS::CloudFormation::ResourceVersion": registryVersion,
		"AWS::CloudFormation::HookVersion":     registryVersion,
		"AWS::CloudFormation::ModuleVersion":   registryVersion,
		// What is published cannot be deleted, so a new version takes nothing away.
		"AWS::CloudFormation::PublicTypeVersion": {Replace: resource.ReplaceAllow},
	}
)

// withDefaults fills in what depends on the type, so that the engine need know none.
func withDefaults(policy resource.Policy, typeName string) resource.Policy {
	own := typeDefaults[typeName]
	policy.Drift = cmp.Or(policy.Drift, own.Drift, ordinary.Drift)
	policy.DriftInterval = cmp.Or(policy.DriftInterval, own.DriftInterval, ordinary.DriftInterval)
	policy.Replace = cmp.Or(policy.Replace, own.Replace, ordinary.Replace)
	if own.KeepVersions == 0 {
		policy.KeepVersions = 0
	}
	policy.KeepVersions = cmp.Or(policy.KeepVersions, own.KeepVersions, ordinary.KeepVersions)
	return policy
}
