package stackset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/awserr"
	"konverge/internal/driver"
	"konverge/internal/driver/template"
	"konverge/internal/resource"
	"konverge/internal/secret"
)

// call is the payload of every request. The spec itself is the operation's Applying.
type call struct {
	// Steps are this call and all that follow it.
	Steps       []step                              `json:"steps"`
	CallAs      types.CallAs                        `json:"callAs,omitempty"`
	Preferences *types.StackSetOperationPreferences `json:"preferences,omitempty"`
	Retain      bool                                `json:"retain,omitempty"`
	Template    template.Pin                        `json:"template,omitzero"`
	Keep        kept                                `json:"keep,omitzero"`
}

func (c call) request() resource.Request {
	if len(c.Steps) == 0 {
		return resource.Request{}
	}
	return resource.Request{Action: c.Steps[0].Action, Payload: resource.Encode(c)}
}

func (s *session) decode(op *resource.Operation) (call, error) {
	c, err := resource.Decode[call](op.Call.Payload)
	if err == nil && len(c.Steps) == 0 {
		err = errors.New("the saved call has no steps")
	}
	s.callAs = c.CallAs
	return c, err
}

func once(o *cloudformation.Options) { o.RetryMaxAttempts = 1 }

// retrySoon ends an operation that a fresh look at the set will put right.
func retrySoon(message string) *resource.Failure {
	return &resource.Failure{Reason: resource.Retrying, Message: message, Retry: resource.RetrySoon}
}

// Send implements driver.Session.
func (s *session) Send(ctx context.Context, op *resource.Operation) (driver.Progress, error) {
	c, err := s.decode(op)
	if err != nil {
		return driver.Progress{}, driver.NotSent(err)
	}
	var handle *string
	switch op.Call.Action {
	case actionCreate:
		return s.create(ctx, op, c)
	case actionDelete:
		_, err = s.client.DeleteStackSet(ctx, &cloudformation.DeleteStackSetInput{StackSetName: &op.Object.Identifier, CallAs: c.CallAs}, once)
		if err == nil || awserr.Is(err, notFound) {
			return driver.Progress{Done: true}, nil
		}
	case actionUpdate:
		handle, err = s.update(ctx, op, c)
	default:
		handle, err = s.changeInstances(ctx, op, c)
	}
	if op.Call.Doubt && op.Call.Action != actionDelete && awserr.Refused(err) {
		// Whatever AWS objects to may be the work of an earlier send of this very call.
		if _, lookErr := s.operation(ctx, op, op.Call.Token); lookErr == nil {
			err = nil
		} else if !awserr.Refused(lookErr) || awserr.Classify(lookErr).Retry == resource.RetrySoon {
			return driver.Progress{}, lookErr
		}
	}
	switch {
	case err == nil || awserr.Is(err, "OperationIdAlreadyExistsException"):
		return driver.Progress{Handle: cmp.Or(aws.ToString(handle), op.Call.Token), Status: "IN_PROGRESS", Message: c.describe()}, nil
	case awserr.Is(err, "StaleRequestException", "StackSetNotEmptyException", "StackInstanceNotFoundException", notFound):
		return driver.Progress{Failure: retrySoon(awserr.Message(err))}, nil
	}
	return driver.Progress{}, err
}

// describe says what the call is doing.
func (c call) describe() string {
	now := c.Steps[0]
	text := "updating the set and its instances"
	if now.Action != actionUpdate {
		what := count(len(now.Accounts) * len(now.Regions))
		if now.Whole {
			what = fmt.Sprintf("the instances of %s in %s", firstFew(now.Units), firstFew(now.Regions))
		}
		text = map[string]string{actionAdd: "adding ", actionChange: "updating ", actionRemove: "removing "}[now.Action] + what
	}
	if len(c.Steps) > 1 {
		text += fmt.Sprintf(", with %d more to follow", len(c.Steps)-1)
	}
	return text
}

func (s *session) definition(ctx context.Context, op *resource.Operation, c call) (spec, template.Input, error) {
	p, err := s.reveal(ctx, op.Applying.Model)
	if err != nil {
		return p, template.Input{}, driver.NotSent(err)
	}
	if auto := p.AutoDeployment; auto == nil && (c.Keep.StopAuto || op.Call.Action == actionCreate && p.PermissionModel == types.PermissionModelsServiceManaged) {
		p.AutoDeployment = &types.AutoDeployment{}
	}
	if auto := p.AutoDeployment; auto != nil {
		auto.Enabled, auto.RetainStacksOnAccountRemoval = new(aws.ToBool(auto.Enabled)), new(aws.ToBool(auto.RetainStacksOnAccountRemoval))
		if !*auto.Enabled {
			auto.RetainStacksOnAccountRemoval = nil
		} else if auto.DependsOn == nil && s.memo().Settings["autoDeployment.dependsOn"] != resource.Digest("") && op.Call.Action == actionUpdate {
			auto.DependsOn = []string{}
		}
	}
	if p.ManagedExecution != nil || c.Keep.StopManaged {
		p.ManagedExecution = &types.ManagedExecution{Active: new(p.ManagedExecution != nil && aws.ToBool(p.ManagedExecution.Active))}
	}
	if aws.ToString(p.Description) == "" {
		p.Description = nil
	}
	body, err := s.templates.Deliver(ctx, op.Applying.Model, c.Template, op.Call.Token)
	return p, body, err
}

func (s *session) create(ctx context.Context, op *resource.Operation, c call) (driver.Progress, error) {
	p, body, err := s.definition(ctx, op, c)
	if err != nil {
		return driver.Progress{}, err
	}
	out, err := s.client.CreateStackSet(ctx, &cloudformation.CreateStackSetInput{
		StackSetName: &p.StackSetName, ClientRequestToken: &op.Call.Token, CallAs: c.CallAs, PermissionModel: p.PermissionModel,
		TemplateBody: body.Body, TemplateURL: body.URL, Parameters: parameters(p.Parameters, nil), Tags: tags(p.Tags, nil),
		Description: p.Description, Capabilities: p.Capabilities, AutoDeployment: p.AutoDeployment, ManagedExecution: p.ManagedExecution,
		AdministrationRoleARN: p.AdministrationRoleARN, ExecutionRoleName: p.ExecutionRoleName,
	}, once)
	var id string
	switch {
	case err == nil:
		id = aws.ToString(out.StackSetId)
	case awserr.Is(err, "NameAlreadyExistsException", "CreatedButModifiedException") && op.Call.Doubt && op.Absent:
		var lookErr error
		if id, lookErr = s.madeByUs(ctx, op, p); lookErr != nil {
			// The create may have been taken, so this must not look like a refusal.
			return driver.Progress{}, errors.New(awserr.Message(lookErr))
		}
	}
	if id == "" {
		return driver.Progress{}, cmp.Or(err, errors.New("the reply to CreateStackSet holds no id"))
	}
	return driver.Progress{Handle: id, Identifier: id, Owned: true, Status: "IN_PROGRESS"}, nil
}

// madeByUs is the id of the set that an unanswered create made, or "". A set shows no token, so it is ours only
// if it was absent just before, is all that was sent, and has had no operation.
func (s *session) madeByUs(ctx context.Context, op *resource.Operation, p spec) (string, error) {
	live, err := s.describe(ctx, p.StackSetName)
	if err != nil || live == nil {
		return "", err
	}
	m := &memo{}
	if m.sent(op.Applying, live); p.TemplateURL == "" {
		m.Template = "" // The text itself can be compared.
	}
	differences, err := s.compare(ctx, live, op.Applying.Model, op.Applying.Source, m)
	if err != nil || len(differences) > 0 || live.PermissionModel != p.PermissionModel || len(live.Tags) != len(p.Tags) {
		return "", err
	}
	out, err := s.client.ListStackSetOperations(ctx, &cloudformation.ListStackSetOperationsInput{StackSetName: live.StackSetId, CallAs: s.callAs})
	if err != nil || len(out.Summaries) > 0 {
		return "", err
	}
	return aws.ToString(live.StackSetId), nil
}

func (s *session) update(ctx context.Context, op *resource.Operation, c call) (*string, error) {
	p, body, err := s.definition(ctx, op, c)
	if err != nil {
		return nil, err
	}
	out, err := s.client.UpdateStackSet(ctx, &cloudformation.UpdateStackSetInput{
		StackSetName: &op.Object.Identifier, OperationId: &op.Call.Token, CallAs: c.CallAs, OperationPreferences: c.Preferences,
		TemplateBody: body.Body, TemplateURL: body.URL, Parameters: parameters(p.Parameters, c.Keep.Parameters),
		Tags:        append([]types.Tag{}, tags(p.Tags, c.Keep.Tags)...), // An empty list removes the last one.
		Description: p.Description, Capabilities: p.Capabilities, AutoDeployment: p.AutoDeployment, ManagedExecution: p.ManagedExecution,
		AdministrationRoleARN: cmp.Or(p.AdministrationRoleARN, c.Keep.Role), ExecutionRoleName: p.ExecutionRoleName,
	}, once)
	return cmp.Or(out, &cloudformation.UpdateStackSetOutput{}).OperationId, err
}

func (s *session) changeInstances(ctx context.Context, op *resource.Operation, c call) (*string, error) {
	now, id, token := c.Steps[0], &op.Object.Identifier, &op.Call.Token
	revealed, err := secret.Reveal(ctx, s.Vault, resource.ToFields(struct{ Parameters map[string]string }{now.Overrides}))
	if err != nil {
		return nil, driver.NotSent(err)
	}
	overrides := parameters(parse(revealed).Parameters, nil)
	if overrides == nil && now.Reset {
		overrides = []types.Parameter{}
	}
	accounts, units := now.targets()
	preferences := c.Preferences
	if preferences != nil {
		// The order may name only regions of this call.
		preferences.RegionOrder = slices.DeleteFunc(preferences.RegionOrder, func(region string) bool { return !slices.Contains(now.Regions, region) })
		if len(preferences.RegionOrder) == 0 {
			preferences.RegionOrder = nil
		}
	}
	switch now.Action {
	case actionAdd:
		out, err := s.client.CreateStackInstances(ctx, &cloudformation.CreateStackInstancesInput{
			StackSetName: id, OperationId: token, CallAs: c.CallAs, OperationPreferences: preferences,
			Accounts: accounts, DeploymentTargets: units, Regions: now.Regions, ParameterOverrides: overrides,
		}, once)
		return cmp.Or(out, &cloudformation.CreateStackInstancesOutput{}).OperationId, err
	case actionChange:
		out, err := s.client.UpdateStackInstances(ctx, &cloudformation.UpdateStackInstancesInput{
			StackSetName: id, OperationId: token, CallAs: c.CallAs, OperationPreferences: preferences,
			Accounts: accounts, DeploymentTargets: units, Regions: now.Regions, ParameterOverrides: overrides,
		}, once)
		return cmp.Or(out, &cloudformation.UpdateStackInstancesOutput{}).OperationId, err
	case actionRemove:
		out, err := s.client.DeleteStackInstances(ctx, &cloudformation.DeleteStackInstancesInput{
			StackSetName: id, OperationId: token, CallAs: c.CallAs, OperationPreferences: preferences,
			Accounts: accounts, DeploymentTargets: units, Regions: now.Regions, RetainStacks: &c.Retain,
		}, once)
		return cmp.Or(out, &cloudformation.DeleteStackInstancesOutput{}).OperationId, err
	}
	return nil, driver.NotSent(fmt.Errorf("this release has no call %q", now.Action))
}

// targets are a step's as CloudFormation takes them: accounts, or else units.
func (s step) targets() ([]string, *types.DeploymentTargets) {
	units := &types.DeploymentTargets{OrganizationalUnitIds: s.Units, Accounts: s.Accounts, AccountFilterType: types.AccountFilterTypeIntersection}
	switch {
	case len(s.Units) == 0:
		return s.Accounts, nil
	case s.Whole && len(s.Accounts) == 0:
		units.AccountFilterType = types.AccountFilterTypeNone
	case s.Whole:
		units.AccountFilterType = types.AccountFilterTypeDifference
	}
	return nil, units
}

func parameters(values map[string]string, previous []string) (list []types.Parameter) {
	for _, name := range distinct(slices.Concat(sortedKeys(values), previous)) {
		if slices.Contains(previous, name) {
			list = append(list, types.Parameter{ParameterKey: &name, UsePreviousValue: new(true)})
		} else {
			list = append(list, types.Parameter{ParameterKey: &name, ParameterValue: new(values[name])})
		}
	}
	return list
}

func tags(declared, kept map[string]string) (list []types.Tag) {
	all := map[string]string{}
	maps.Copy(all, declared)
	maps.Copy(all, kept)
	for _, key := range sortedKeys(all) {
		list = append(list, types.Tag{Key: &key, Value: new(all[key])})
	}
	return list
}
