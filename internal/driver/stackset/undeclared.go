package stackset

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/resource"
	"konverge/internal/schema"
)

// An update resets some settings that it leaves out, and keeps others. undeclaredSettings is what
// it must send besides the spec, so that others' values stay and what the spec has dropped goes.
type undeclaredSettings struct {
	Tags map[string]string `json:"tags,omitempty"`
	// Parameters are sent with UsePreviousValue.
	Parameters         []string `json:"parameters,omitempty"`
	AdministrationRole *string  `json:"role,omitempty"`
	// These are set if konverge ever sent the setting. It is then turned off unless the spec declares it.
	SentAutoDeployment   bool `json:"stopAuto,omitempty"`
	SentManagedExecution bool `json:"stopManaged,omitempty"`
}

// undeclaredSettings gives all but the parameters.
func (s *session) undeclaredSettings(live *types.StackSet, wanted spec, m *memo) undeclaredSettings {
	u := undeclaredSettings{
		Tags:                 map[string]string{},
		SentAutoDeployment:   m.sentSetting(autoEnabledPath),
		SentManagedExecution: m.sentSetting(managedPath),
	}
	if live.PermissionModel == types.PermissionModelsSelfManaged {
		u.AdministrationRole = live.AdministrationRoleARN
	}
	for key, value := range specOf(live).Tags {
		// A kept tag is saved with the call, which a secret must never be.
		if strings.HasPrefix(key, "aws:") || s.fedBySecret(schema.Path{"Tags", key}) {
			continue
		}
		_, declared := wanted.Tags[key]
		if s.leftToOthers(tagPrefix+key, declared, m) {
			u.Tags[key] = value
		}
	}
	return u
}

// leftToOthers reports whether a setting is ignored, or is one that konverge never set.
func (s *session) leftToOthers(path string, declared bool, m *memo) bool {
	neverOurs := !declared && !m.sentSetting(path)
	return neverOurs || modelPath(path).Covered(s.bound.ignored)
}

// A parameter that an update leaves out goes back to its default in every account.
// parametersToKeep names those that are left to others, and has a note for the plan if that may surprise.
func (s *session) parametersToKeep(ctx context.Context, c comparison, wanted spec) (names, notes []string, err error) {
	current := parameterMap(c.live.Parameters)
	names = where(sortedKeys(current), func(name string) bool {
		_, declared := wanted.Parameters[name]
		return s.leftToOthers(parameterPrefix+name, declared, c.memo)
	})
	newTemplate := slices.ContainsFunc(c.differences, func(d resource.Difference) bool { return d.Path == templatePath })
	if len(names) == 0 || !newTemplate {
		return names, nil, nil
	}
	declared, err := s.templateParametersOrSummary(ctx, wanted.TemplateURL)
	if err != nil || declared == nil {
		return names, nil, err // CloudFormation refuses one that the template has lost, which is safer than a reset.
	}
	names = where(names, func(name string) bool {
		_, stillDeclared := declared[name]
		return stillDeclared
	})
	notDefault := where(names, func(name string) bool { return current[name] != declared[name].Default })
	if len(notDefault) > 0 {
		notes = []string{"parameters that konverge does not set keep their values, whatever the template's defaults: " + strings.Join(notDefault, ", ")}
	}
	return names, notes, nil
}
