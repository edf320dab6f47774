// Package stack drives CloudFormation stacks through change sets.
//
// An operation is a chain of calls:
//
//	[ContinueUpdateRollback ▶] CreateChangeSet ▶ approval ▶ ExecuteChangeSet, or DeleteChangeSet
//	if it is empty ▶ [SetStackPolicy ▶] [UpdateTerminationProtection]
package stack

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/awserr"
	"konverge/internal/driver"
	"konverge/internal/driver/template"
	"konverge/internal/resource"
	"konverge/internal/schema"
	"konverge/internal/secret"
)

const stackType = "AWS::CloudFormation::Stack"

// Driver is the stack driver.
type Driver struct {
	templates *template.Store
	now       func() time.Time
}

// New returns the driver.
func New(templates *template.Store, now func() time.Time) *Driver { return &Driver{templates, now} }

// Open starts a session.
func (d *Driver) Open(subject *driver.Subject) driver.Session {
	return &session{Driver: d, Subject: subject, client: cloudformation.NewFromConfig(subject.AWS)}
}

type session struct {
	*Driver
	*driver.Subject
	client *cloudformation.Client
	// pin and ignored are set by Bind.
	pin     template.Pin
	ignored []schema.Path
}

// spec is a model with its secrets revealed. A nil field is not declared.
type spec struct {
	StackName                   string
	Parameters, Tags            map[string]string
	Capabilities                []types.Capability
	RoleARN, StackPolicyBody    *string
	NotificationARNs            []string
	RollbackConfiguration       *types.RollbackConfiguration
	EnableTerminationProtection *bool
	ImportExistingResources     *bool
}

func (s *session) reveal(ctx context.Context, model resource.Fields) (spec, error) {
	model, err := secret.Reveal(ctx, s.Vault, model)
	if err != nil {
		return spec{}, err
	}
	revealed, err := resource.Decode[spec](resource.Encode(model))
	if err != nil {
		// The decoder's error could quote the secret.
		return spec{}, s.Manifest.InvalidField("spec", "a secret gives a value of the wrong type to a number, a boolean or a list")
	}
	return revealed, nil
}

func unknown(text string) bool { return strings.Contains(text, resource.Unknown) }

// Bind implements driver.Session.
func (s *session) Bind(ctx context.Context, fields resource.Fields) (driver.Desired, error) {
	model, ignored, err := template.Bind(s.Subject, schema.KindStack, fields)
	if err != nil {
		return driver.Desired{}, err
	}
	s.ignored = ignored
	name, _ := model["StackName"].(string)
	want := driver.Desired{Model: model, Identifier: name, Names: []string{name}}
	s.pin, want.Source, err = s.templates.Locate(ctx, s.Subject, model)
	return want, err
}

// sentBefore reports whether an earlier spec declared a field, so that its absence now means removal.
func (s *session) sentBefore(path ...string) bool {
	return slices.ContainsFunc(s.earlierModels(), func(model resource.Fields) bool {
		_, found := schema.Path(path).Get(model)
		return found
	})
}

func (s *session) earlierModels() []resource.Fields {
	models := []resource.Fields{s.Attempted}
	if s.Applied != nil {
		models = append(models, s.Applied.Model)
	}
	return models
}

// Find implements driver.Session.
func (s *session) Find(ctx context.Context, query driver.Query) (driver.Found, error) {
	name := query.Identifier
	if name == "" {
		name = query.Desired.Identifier
	}
	if unknown(name) {
		return driver.Found{}, nil
	}
	live, err := s.describe(ctx, name)
	switch {
	case err != nil:
		return driver.Found{}, err
	case live == nil:
		return driver.Found{Absent: true}, nil
	case live.ParentId != nil && query.Thorough:
		return driver.Found{}, resource.Block(resource.InvalidSpec, "%s is nested in %s and cannot be managed apart from it", name, *live.ParentId)
	}
	return driver.Found{Identifier: aws.ToString(live.StackId)}, nil
}

// describe reads a stack by name or id. It is nil for one that is deleted or never was.
func (s *session) describe(ctx context.Context, name string) (*types.Stack, error) {
	out, err := s.client.DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &name})
	switch {
	case invalid(err, "does not exist"):
		return nil, nil
	case err != nil:
		return nil, err
	case len(out.Stacks) != 1:
		return nil, errors.New("the reply to DescribeStacks does not hold one stack")
	case out.Stacks[0].StackStatus == types.StackStatusDeleteComplete:
		return nil, nil
	}
	return &out.Stacks[0], nil
}

// invalid reports whether an error is a ValidationError with one of the phrases.
// CloudFormation has no other way to tell most of its refusals apart.
func invalid(err error, phrases ...string) bool {
	return awserr.Is(err, "ValidationError") && slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(awserr.Message(err), phrase) })
}

func busy(status types.StackStatus) bool {
	return status != types.StackStatusReviewInProgress && strings.HasSuffix(string(status), "_IN_PROGRESS")
}

// halted is a stack whose last operation failed with rollback disabled.
func halted(live *types.Stack) bool {
	return live.StackStatus == types.StackStatusCreateFailed || live.StackStatus == types.StackStatusUpdateFailed
}

// lastUpdate is when the stack's last deployment began. The record's Memo holds that of our own.
func lastUpdate(live *types.Stack) time.Time {
	if live.LastUpdatedTime != nil {
		return *live.LastUpdatedTime
	}
	return aws.ToTime(live.CreationTime)
}

func memo(at time.Time) string { return at.UTC().Format(time.RFC3339Nano) }

func (s *session) status(ctx context.Context, live *types.Stack, model resource.Fields) (resource.Fields, error) {
	hidden, outputs := s.masker(model, live.Parameters), resource.Fields{}
	if len(live.Outputs) > 0 {
		if err := s.trace(ctx, hidden, &cloudformation.GetTemplateInput{StackName: live.StackId}); err != nil {
			return nil, err
		}
	}
	for _, output := range live.Outputs {
		key := aws.ToString(output.OutputKey)
		outputs[key] = s.whole(ctx, output.OutputValue, hidden)
		if hidden.uses.Outputs[key] || hidden.opaque {
			outputs[key] = resource.Mask
		}
	}
	fields := resource.Fields{
		"stackID": aws.ToString(live.StackId), "stackName": aws.ToString(live.StackName), "stackStatus": string(live.StackStatus), "outputs": outputs,
	}
	if reason := s.quote(ctx, live.StackStatusReason, hidden); reason != "" {
		fields["stackStatusReason"] = reason
	}
	return fields, nil
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
