package stackset

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/awserr"
	"konverge/internal/driver"
	"konverge/internal/driver/template"
	"konverge/internal/resource"
)

// sendable is the operation's spec and template as CreateStackSet and UpdateStackSet take them.
func (s *session) sendable(ctx context.Context, op *resource.Operation, c chain) (spec, template.Input, error) {
	p, err := s.reveal(ctx, op.Applying.Model)
	if err != nil {
		return p, template.Input{}, driver.NotSent(err)
	}
	creates := op.Call.Action == actionCreateSet
	// A service-managed set cannot be created without saying whether it deploys automatically.
	mustSayAuto := creates && p.PermissionModel == types.PermissionModelsServiceManaged
	if p.AutoDeployment != nil || mustSayAuto || c.Undeclared.SentAutoDeployment {
		mayHaveDependencies := !creates && parseMemo(s.Memo).Settings[dependsOnPath] != resource.Digest("")
		p.AutoDeployment = explicitAutoDeployment(p.AutoDeployment, mayHaveDependencies)
	}
	if p.ManagedExecution != nil || c.Undeclared.SentManagedExecution {
		active := p.ManagedExecution != nil && aws.ToBool(p.ManagedExecution.Active)
		p.ManagedExecution = &types.ManagedExecution{Active: &active}
	}
	if aws.ToString(p.Description) == "" {
		p.Description = nil
	}
	body, err := s.templates.Deliver(ctx, op.Applying.Model, c.Template, op.Call.Token)
	return p, body, err
}

// explicitAutoDeployment spells out what a spec leaves unsaid, since an update would keep that as it is.
func explicitAutoDeployment(given *types.AutoDeployment, mayHaveDependencies bool) *types.AutoDeployment {
	given = cmp.Or(given, &types.AutoDeployment{})
	auto := &types.AutoDeployment{Enabled: new(aws.ToBool(given.Enabled)), DependsOn: given.DependsOn}
	if !*auto.Enabled {
		return auto
	}
	auto.RetainStacksOnAccountRemoval = new(aws.ToBool(given.RetainStacksOnAccountRemoval))
	if auto.DependsOn == nil && mayHaveDependencies {
		auto.DependsOn = []string{}
	}
	return auto
}

func (s *session) createSet(ctx context.Context, op *resource.Operation, c chain) (driver.Progress, error) {
	p, body, err := s.sendable(ctx, op, c)
	if err != nil {
		return driver.Progress{}, err
	}
	out, err := s.client.CreateStackSet(ctx, &cloudformation.CreateStackSetInput{
		StackSetName: &p.StackSetName, ClientRequestToken: &op.Call.Token, CallAs: c.CallAs, PermissionModel: p.PermissionModel,
		TemplateBody: body.Body, TemplateURL: body.URL, Parameters: parameterList(p.Parameters, nil), Tags: tagList(p.Tags, nil),
		Description: p.Description, Capabilities: p.Capabilities, AutoDeployment: p.AutoDeployment, ManagedExecution: p.ManagedExecution,
		AdministrationRoleARN: p.AdministrationRoleARN, ExecutionRoleName: p.ExecutionRoleName,
	}, noRetries)
	nameTaken := awserr.Is(err, "NameAlreadyExistsException", "CreatedButModifiedException")
	mayBeOurs := op.Call.Doubt && op.Absent
	var id string
	switch {
	case err == nil:
		id = aws.ToString(out.StackSetId)
	case nameTaken && mayBeOurs:
		var lookErr error
		id, lookErr = s.findOwnCreate(ctx, op, p)
		if lookErr != nil {
			// The create may have been taken, so this must not look like a refusal.
			return driver.Progress{}, errors.New(awserr.Message(lookErr))
		}
	}
	if id == "" {
		return driver.Progress{}, cmp.Or(err, errors.New("the reply to CreateStackSet holds no id"))
	}
	return driver.Progress{Handle: id, Identifier: id, Owned: true, Status: "IN_PROGRESS"}, nil
}

// findOwnCreate is the id of the set that an unanswered create made, or "". A set shows no token, so it is ours only
// if it was absent just before, is all that was sent, and has had no operation.
func (s *session) findOwnCreate(ctx context.Context, op *resource.Operation, sent spec) (string, error) {
	live, err := s.describe(ctx, sent.StackSetName)
	if err != nil || live == nil {
		return "", err
	}
	m := &memo{}
	m.recordSettings(op.Applying, live)
	if sent.TemplateURL == "" {
		m.SentTemplate = "" // The text itself can be compared.
	}
	differences, err := s.compareSet(ctx, live, op.Applying.Model, op.Applying.Source, m)
	if err != nil {
		return "", err
	}
	asSent := len(differences) == 0 && live.PermissionModel == sent.PermissionModel && len(live.Tags) == len(sent.Tags)
	if !asSent {
		return "", nil
	}
	out, err := s.client.ListStackSetOperations(ctx, &cloudformation.ListStackSetOperationsInput{StackSetName: live.StackSetId, CallAs: s.callAs})
	if err != nil || len(out.Summaries) > 0 {
		return "", err
	}
	return aws.ToString(live.StackSetId), nil
}

func (s *session) updateSet(ctx context.Context, op *resource.Operation, c chain) (operationID *string, err error) {
	p, body, err := s.sendable(ctx, op, c)
	if err != nil {
		return nil, err
	}
	tags := tagList(p.Tags, c.Undeclared.Tags)
	if tags == nil {
		tags = []types.Tag{} // Only an empty list removes the last one.
	}
	out, err := s.client.UpdateStackSet(ctx, &cloudformation.UpdateStackSetInput{
		StackSetName: &op.Object.Identifier, OperationId: &op.Call.Token, CallAs: c.CallAs, OperationPreferences: c.Preferences,
		TemplateBody: body.Body, TemplateURL: body.URL, Parameters: parameterList(p.Parameters, c.Undeclared.Parameters), Tags: tags,
		Description: p.Description, Capabilities: p.Capabilities, AutoDeployment: p.AutoDeployment, ManagedExecution: p.ManagedExecution,
		AdministrationRoleARN: cmp.Or(p.AdministrationRoleARN, c.Undeclared.AdministrationRole), ExecutionRoleName: p.ExecutionRoleName,
	}, noRetries)
	if err != nil {
		return nil, err
	}
	return out.OperationId, nil
}

func (s *session) deleteSet(ctx context.Context, op *resource.Operation) (driver.Progress, error) {
	_, err := s.client.DeleteStackSet(ctx, &cloudformation.DeleteStackSetInput{StackSetName: &op.Object.Identifier, CallAs: s.callAs}, noRetries)
	if err == nil || awserr.Is(err, setNotFound) {
		return driver.Progress{Done: true}, nil
	}
	return refused(err)
}

func tagList(declared, kept map[string]string) (list []types.Tag) {
	all := map[string]string{}
	maps.Copy(all, declared)
	maps.Copy(all, kept)
	for _, key := range sortedKeys(all) {
		list = append(list, types.Tag{Key: &key, Value: new(all[key])})
	}
	return list
}
