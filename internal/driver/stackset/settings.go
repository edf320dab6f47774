package stackset

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/driver"
	"konverge/internal/driver/template"
	"konverge/internal/resource"
	"konverge/internal/schema"
)

// settings are a set's own values, its template aside, by their path in a spec.
func (p spec) settings() map[string]string {
	values := map[string]string{}
	for path, value := range map[string]*string{"description": p.Description, "administrationRoleARN": p.AdministrationRoleARN, "executionRoleName": p.ExecutionRoleName} {
		if aws.ToString(value) != "" {
			values[path] = *value
		}
	}
	for name, value := range p.Parameters {
		values["parameters."+name] = value
	}
	for key, value := range p.Tags {
		values["tags."+key] = value
	}
	if auto := p.AutoDeployment; auto != nil {
		enabled := aws.ToBool(auto.Enabled)
		values["autoDeployment.enabled"] = strconv.FormatBool(enabled)
		values["autoDeployment.retainStacksOnAccountRemoval"] = strconv.FormatBool(enabled && aws.ToBool(auto.RetainStacksOnAccountRemoval))
		values["autoDeployment.dependsOn"] = strings.Join(distinct(auto.DependsOn), ", ")
	}
	if p.ManagedExecution != nil {
		values["managedExecution.active"] = strconv.FormatBool(aws.ToBool(p.ManagedExecution.Active))
	}
	return values
}

func specOf(live *types.StackSet) spec {
	p := spec{
		Description: live.Description, AdministrationRoleARN: live.AdministrationRoleARN, ExecutionRoleName: live.ExecutionRoleName,
		AutoDeployment: cmp.Or(live.AutoDeployment, &types.AutoDeployment{}), ManagedExecution: cmp.Or(live.ManagedExecution, &types.ManagedExecution{}),
		Parameters: map[string]string{}, Tags: map[string]string{},
	}
	for _, parameter := range live.Parameters {
		p.Parameters[aws.ToString(parameter.ParameterKey)] = aws.ToString(parameter.ParameterValue)
	}
	for _, tag := range live.Tags {
		p.Tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return p
}

func sha(body string) string {
	sum := sha256.Sum256([]byte(body))
	return hex.EncodeToString(sum[:])
}

// templateID is the SHA-256 of a spec's template or, for one at a URL, stands for it.
func templateID(p spec, source string) string {
	switch {
	case p.TemplateURL != "":
		return sha(p.TemplateURL + " " + source)
	case p.TemplateBody != "":
		return sha(p.TemplateBody)
	}
	return source
}

// sent takes in a create or an update of the set. The set has the new values even if the rollout failed.
func (m *memo) sent(applying resource.Applied, live *types.StackSet) {
	p := parse(applying.Model)
	m.Template, m.Body, m.Settings = templateID(p, applying.Source), sha(aws.ToString(live.TemplateBody)), p.settings()
	for path, value := range m.Settings {
		m.Settings[path] = resource.Digest(value)
	}
}

func modelPath(setting string) schema.Path {
	field, key, nested := strings.Cut(setting, ".")
	path := schema.Path{strings.ToUpper(field[:1]) + field[1:]}
	if nested {
		path = append(path, key)
	}
	return path
}

// compare lists how a set differs from a model. Its values are not yet masked.
func (s *session) compare(ctx context.Context, live *types.StackSet, model resource.Fields, source string, m *memo) (found []resource.Difference, err error) {
	revealed, err := s.reveal(ctx, model)
	if err != nil {
		return nil, err
	}
	sealed := parse(model)
	if id, body := templateID(sealed, source), sha(aws.ToString(live.TemplateBody)); id != body && (id != m.Template || body != m.Body) {
		d := resource.Difference{Path: "template", Change: "Modify", Found: "sha256:" + body[:12], Wanted: cmp.Or(sealed.TemplateURL, "sha256:"+id[:min(len(id), 12)])}
		if live.TemplateBody == nil {
			d.Change, d.Found = "Add", nil
		}
		found = append(found, d)
	}
	is, wanted, given := specOf(live).settings(), revealed.settings(), sealed.settings()
	for _, path := range distinct(slices.Concat(sortedKeys(wanted), sortedKeys(m.Settings))) {
		value, declared := wanted[path]
		was, exists := is[path]
		d := resource.Difference{Path: path, Change: "Modify", Found: was, Wanted: given[path]}
		switch free := strings.HasPrefix(path, "parameters.") || strings.HasPrefix(path, "tags."); {
		case live.StackSetId != nil && modelPath(path).Covered(s.ignored):
			continue
		case declared && !exists:
			d.Change, d.Found = "Add", nil
		case declared && (was == value || was == template.NoEcho && m.Settings[path] == resource.Digest(given[path])):
			continue
		case declared:
		case !exists || !strings.Contains(path, ".") || !free && (was == "false" || was == ""):
			continue // A description or a role cannot be taken away.
		default:
			d.Change, d.Wanted = "Remove", nil
		}
		found = append(found, d)
	}
	return found, nil
}

// mask hides the values that a secret ever fed, and parameters that are or are about to be NoEcho. It cuts the rest short.
func (s *session) mask(ctx context.Context, found []resource.Difference) error {
	var open map[string]bool
	for i := range found {
		d := &found[i]
		path := modelPath(d.Path)
		hide := slices.ContainsFunc(s.SecretPaths, func(fed []string) bool { return path.Covers(fed) || schema.Path(fed).Covers(path) })
		if path[0] == "Parameters" {
			if open == nil {
				var err error
				if open, err = s.openParameters(ctx); err != nil {
					return err
				}
			}
			hide = hide || d.Found == template.NoEcho || !open[path[1]]
		}
		if hide && d.Found != nil {
			d.Found = resource.Mask
		}
		if hide && d.Wanted != nil {
			d.Wanted = resource.Mask
		}
		if d.Path != "template" {
			d.Found = s.shorten(ctx, d.Found)
			d.Wanted = s.shorten(ctx, d.Wanted)
		}
	}
	return nil
}

func (s *session) shorten(ctx context.Context, value any) any {
	if text, ok := value.(string); ok {
		return s.Shorten.Text(ctx, text, driver.MaxValue)
	}
	return value
}

// kept is what an update must send again, or it would be lost.
type kept struct {
	Tags       map[string]string `json:"tags,omitempty"`
	Parameters []string          `json:"parameters,omitempty"`
	Role       *string           `json:"role,omitempty"`
	// StopAuto and StopManaged turn off what the spec no longer declares.
	StopAuto    bool `json:"stopAuto,omitempty"`
	StopManaged bool `json:"stopManaged,omitempty"`
}

func (s *session) keep(live *types.StackSet, wanted spec, m *memo) kept {
	is := specOf(live)
	k := kept{Tags: map[string]string{}, StopAuto: m.Settings["autoDeployment.enabled"] != "", StopManaged: m.Settings["managedExecution.active"] != ""}
	if live.PermissionModel == types.PermissionModelsSelfManaged {
		k.Role = live.AdministrationRoleARN
	}
	for key, value := range is.Tags {
		path := schema.Path{"Tags", key}
		_, declared := wanted.Tags[key]
		// A kept tag is saved with the call, which a secret must never be.
		fed := slices.ContainsFunc(s.SecretPaths, func(fed []string) bool { return schema.Path(fed).Covers(path) })
		if foreign := !declared && m.Settings["tags."+key] == ""; (foreign || path.Covered(s.ignored)) && !fed && !strings.HasPrefix(key, "aws:") {
			k.Tags[key] = value
		}
	}
	return k
}
