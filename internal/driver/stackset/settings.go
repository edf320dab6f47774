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

// The paths of settings, as a plan shows them and the memo stores them.
const (
	templatePath    = "template"
	parameterPrefix = "parameters."
	tagPrefix       = "tags."
	autoEnabledPath = "autoDeployment.enabled"
	autoRetainPath  = "autoDeployment.retainStacksOnAccountRemoval"
	dependsOnPath   = "autoDeployment.dependsOn"
	managedPath     = "managedExecution.active"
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
		values[parameterPrefix+name] = value
	}
	for key, value := range p.Tags {
		values[tagPrefix+key] = value
	}
	if auto := p.AutoDeployment; auto != nil {
		enabled := aws.ToBool(auto.Enabled)
		values[autoEnabledPath] = strconv.FormatBool(enabled)
		values[autoRetainPath] = strconv.FormatBool(enabled && aws.ToBool(auto.RetainStacksOnAccountRemoval))
		values[dependsOnPath] = strings.Join(union(auto.DependsOn), ", ")
	}
	if p.ManagedExecution != nil {
		values[managedPath] = strconv.FormatBool(aws.ToBool(p.ManagedExecution.Active))
	}
	return values
}

// modelPath turns "parameters.Size" into Parameters, Size.
func modelPath(setting string) schema.Path {
	field, key, nested := strings.Cut(setting, ".")
	path := schema.Path{strings.ToUpper(field[:1]) + field[1:]}
	if nested {
		path = append(path, key)
	}
	return path
}

func sha256Hex(body string) string {
	sum := sha256.Sum256([]byte(body))
	return hex.EncodeToString(sum[:])
}

// templateID is the SHA-256 of a spec's template or, for one at a URL, stands for it.
func templateID(p spec, source string) string {
	switch {
	case p.TemplateURL != "":
		return sha256Hex(p.TemplateURL + " " + source)
	case p.TemplateBody != "":
		return sha256Hex(p.TemplateBody)
	}
	return source
}

// compareSet lists how a set's template and settings differ from a model. The values are not yet masked.
func (s *session) compareSet(ctx context.Context, live *types.StackSet, model resource.Fields, source string, m *memo) ([]resource.Difference, error) {
	revealed, err := s.reveal(ctx, model)
	if err != nil {
		return nil, err
	}
	sealed := parse(model)
	settings := settingsComparison{live: specOf(live).settings(), wanted: revealed.settings(), sealed: sealed.settings(), memo: m}
	// An ignored field has the spec's value at creation, and is left to others from then on.
	if live.StackSetId != nil {
		settings.ignored = s.bound.ignored
	}
	return append(compareTemplate(live, sealed, source, m), settings.differences()...), nil
}

// compareTemplate gives one difference, or none.
func compareTemplate(live *types.StackSet, wanted spec, source string, m *memo) []resource.Difference {
	const digits = 12
	wantedID, liveID := templateID(wanted, source), sha256Hex(aws.ToString(live.TemplateBody))
	// The text of a template at a URL is not at hand. It matches if neither side has changed since it was sent.
	asLastSent := wantedID == m.SentTemplate && liveID == m.LiveTemplate
	if wantedID == liveID || asLastSent {
		return nil
	}
	d := resource.Difference{Path: templatePath, Change: "Add", Wanted: cmp.Or(wanted.TemplateURL, "sha256:"+wantedID[:min(len(wantedID), digits)])}
	if live.TemplateBody != nil {
		d.Change = "Modify"
		d.Found = "sha256:" + liveID[:digits]
	}
	return []resource.Difference{d}
}

type settingsComparison struct {
	// wanted has the values of secrets, and sealed their placeholders.
	live, wanted, sealed map[string]string
	memo                 *memo
	ignored              []schema.Path
}

// differences are in what the spec declares or once declared. The rest is left to others.
func (c settingsComparison) differences() (found []resource.Difference) {
	for _, path := range union(sortedKeys(c.wanted), sortedKeys(c.memo.Settings)) {
		if modelPath(path).Covered(c.ignored) {
			continue
		}
		live, exists := c.live[path]
		_, declared := c.wanted[path]
		switch {
		case declared && !exists:
			found = append(found, resource.Difference{Path: path, Change: "Add", Wanted: c.sealed[path]})
		case declared && !c.agrees(path):
			found = append(found, resource.Difference{Path: path, Change: "Modify", Found: live, Wanted: c.sealed[path]})
		case !declared && exists && removable(path, live):
			found = append(found, resource.Difference{Path: path, Change: "Remove", Found: live})
		}
	}
	return found
}

// agrees compares one setting. AWS hides a NoEcho value, which is therefore compared with what was last sent.
func (c settingsComparison) agrees(path string) bool {
	asLastSent := c.live[path] == template.NoEcho && c.memo.Settings[path] == resource.Digest(c.sealed[path])
	return asLastSent || c.live[path] == c.wanted[path]
}

// removable reports whether an update can take a setting away. A description or a role cannot go, and a switch can only be turned off.
func removable(path, value string) bool {
	if strings.HasPrefix(path, parameterPrefix) || strings.HasPrefix(path, tagPrefix) {
		return true
	}
	isSwitch := strings.Contains(path, ".")
	isOff := value == "false" || value == ""
	return isSwitch && !isOff
}

// fedBySecret reports whether a secret ever fed a path, or anything above or below it.
func (s *session) fedBySecret(path schema.Path) bool {
	return slices.ContainsFunc(s.SecretPaths, func(fed []string) bool { return path.Covers(fed) || schema.Path(fed).Covers(path) })
}

// maskSettings hides the values that a secret ever fed, and parameters that are or are about to be NoEcho. It cuts the rest short.
func (s *session) maskSettings(ctx context.Context, differences []resource.Difference) error {
	for i := range differences {
		d := &differences[i]
		if d.Path == templatePath {
			continue
		}
		hide := s.fedBySecret(modelPath(d.Path))
		if name, isParameter := strings.CutPrefix(d.Path, parameterPrefix); isParameter {
			declared, err := s.templateParameters(ctx)
			if err != nil {
				return err
			}
			hide = hide || d.Found == template.NoEcho || !echoes(declared, name)
		}
		d.Found = s.showSetting(ctx, d.Found, hide)
		d.Wanted = s.showSetting(ctx, d.Wanted, hide)
	}
	return nil
}

func (s *session) showSetting(ctx context.Context, value any, hide bool) any {
	text, isSet := value.(string)
	switch {
	case !isSet:
		return nil
	case hide:
		return resource.Mask
	}
	return s.Shorten.Text(ctx, text, driver.MaxValue)
}
