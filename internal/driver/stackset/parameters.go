package stackset

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"konverge/internal/driver/template"
	"konverge/internal/secret"
)

// templateParameters are those of the bound template, or nil if its text is not at hand or cannot be read.
func (s *session) templateParameters(ctx context.Context) (map[string]template.Parameter, error) {
	if s.bound.parametersRead {
		return s.bound.parameters, nil
	}
	body, err := s.templates.Text(ctx, s.bound.model, s.bound.template)
	if err != nil && !template.Unusable(err) {
		return nil, err
	}
	s.bound.parameters = template.Parameters(body)
	s.bound.parametersRead = true
	return s.bound.parameters, nil
}

// templateParametersOrSummary also asks CloudFormation about a template that konverge does not read itself.
func (s *session) templateParametersOrSummary(ctx context.Context, address string) (map[string]template.Parameter, error) {
	declared, err := s.templateParameters(ctx)
	if err != nil || declared != nil {
		return declared, err
	}
	if address == "" || isUnknown(address) {
		return nil, nil
	}
	out, err := s.client.GetTemplateSummary(ctx, &cloudformation.GetTemplateSummaryInput{TemplateURL: &address})
	if err != nil {
		return nil, err
	}
	declared = map[string]template.Parameter{}
	for _, p := range out.Parameters {
		declared[aws.ToString(p.ParameterKey)] = template.Parameter{NoEcho: aws.ToBool(p.NoEcho), Default: aws.ToString(p.DefaultValue)}
	}
	return declared, nil
}

// echoes reports whether a template is known not to hide a parameter.
func echoes(declared map[string]template.Parameter, name string) bool {
	parameter, known := declared[name]
	return known && !parameter.NoEcho
}

// noEcho is every value that a spec has lately given to a parameter which the set hides.
func (s *session) noEcho(live *liveSet, wanted spec) secret.NoEcho {
	specs := append(s.sentSpecs(), wanted)
	var values []string
	for name, shown := range parameterMap(live.Parameters) {
		if shown != template.NoEcho {
			continue
		}
		for _, p := range specs {
			values = append(values, p.Parameters[name])
			for _, g := range p.StackInstancesGroup {
				values = append(values, g.ParameterOverrides[name])
			}
		}
	}
	return secret.NewNoEcho(union(values))
}
