package cloudcontrol

import (
	"context"
	"fmt"
	"path"
	"strings"

	"konverge/internal/awserr"
	"konverge/internal/driver"
	"konverge/internal/resource"
)

// hookConfig is a hook's configuration. Its create handler overwrites whatever
// is there, and its delete handler leaves one that turns the hook off.
type hookConfig struct{ *session }

func newHookConfig(s *session) driver.Session { return hookConfig{s} }

// Find implements driver.Session. A configuration that turns its hook off counts as none.
func (h hookConfig) Find(ctx context.Context, query driver.Query) (driver.Found, error) {
	if query.Identifier != "" {
		return h.session.Find(ctx, query)
	}
	model, target := query.Desired.Model, h.Target
	name, _ := model["TypeName"].(string)
	if arn, ok := model["TypeArn"].(string); ok {
		name = path.Base(arn)
	}
	if opaque(name) {
		return driver.Found{}, nil
	}
	identifier := fmt.Sprintf("arn:%s:cloudformation:%s:%s:type-configuration/hook/%s/default", h.Partition, target.Region, target.AccountID, strings.ReplaceAll(name, "::", "-"))
	found, err := h.read(ctx, identifier, query.Desired.Options)
	// The read handler has no other word for a hook that was never configured.
	if awserr.Is(err, "GeneralServiceException") || err == nil && (found == nil || !enabled(found.model)) {
		return driver.Found{Absent: true}, nil
	}
	return driver.Found{Identifier: identifier}, err
}

func enabled(model resource.Fields) bool {
	text, _ := model["Configuration"].(string)
	config, _ := resource.Decode[struct {
		CloudFormationConfiguration struct {
			HookConfiguration struct{ TargetStacks, HookInvocationStatus string }
		}
	}]([]byte(text))
	hook := config.CloudFormationConfiguration.HookConfiguration
	return hook.TargetStacks != "NONE" && hook.HookInvocationStatus != "DISABLED"
}

// Delete implements driver.Session.
func (h hookConfig) Delete(ctx context.Context, object resource.Object) (*driver.Change, error) {
	change, err := h.session.Delete(ctx, object)
	if err == nil {
		change.Plan.Notes = append(change.Plan.Notes, "this turns the hook off")
	}
	return change, err
}
