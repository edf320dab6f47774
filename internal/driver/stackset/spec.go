package stackset

import (
	"cmp"
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/resource"
	"konverge/internal/secret"
)

// spec is a model, decoded. A nil field is not declared.
type spec struct {
	StackSetName          string
	Description           *string
	TemplateBody          string
	TemplateURL           string
	Parameters            map[string]string
	Tags                  map[string]string
	Capabilities          []types.Capability
	PermissionModel       types.PermissionModels
	AdministrationRoleARN *string
	ExecutionRoleName     *string
	CallAs                types.CallAs
	AutoDeployment        *types.AutoDeployment
	ManagedExecution      *types.ManagedExecution
	OperationPreferences  *types.StackSetOperationPreferences
	StackInstancesGroup   []group
}

type group struct {
	DeploymentTargets  types.DeploymentTargets
	Regions            []string
	ParameterOverrides map[string]string
}

// parse decodes a model that Bind has accepted. Secrets stay placeholders.
func parse(model resource.Fields) spec {
	parsed, _ := resource.Decode[spec](resource.Encode(model))
	parsed.PermissionModel = cmp.Or(parsed.PermissionModel, types.PermissionModelsSelfManaged)
	return parsed
}

// reveal is parse with the secrets put in.
func (s *session) reveal(ctx context.Context, model resource.Fields) (spec, error) {
	model, err := secret.Reveal(ctx, s.Vault, model)
	return parse(model), err
}

// sentSpecs are the specs that AWS may have now, the latest first: one that failed part-way, and the last that succeeded.
func (s *session) sentSpecs() (specs []spec) {
	if s.Attempted != nil {
		specs = append(specs, parse(s.Attempted))
	}
	if s.Applied != nil {
		specs = append(specs, parse(s.Applied.Model))
	}
	return specs
}

// specOf gives the settings of a live set in the form of a spec, so that the two can be compared.
func specOf(live *types.StackSet) spec {
	current := spec{
		Description:           live.Description,
		AdministrationRoleARN: live.AdministrationRoleARN,
		ExecutionRoleName:     live.ExecutionRoleName,
		AutoDeployment:        cmp.Or(live.AutoDeployment, &types.AutoDeployment{}),
		ManagedExecution:      cmp.Or(live.ManagedExecution, &types.ManagedExecution{}),
		Parameters:            parameterMap(live.Parameters),
		Tags:                  map[string]string{},
	}
	for _, tag := range live.Tags {
		current.Tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return current
}

func parameterMap(list []types.Parameter) map[string]string {
	values := map[string]string{}
	for _, parameter := range list {
		values[aws.ToString(parameter.ParameterKey)] = aws.ToString(parameter.ParameterValue)
	}
	return values
}
