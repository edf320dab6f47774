package cloudformation

import (
	"maps"
	"strings"

	"konverge/internal/sandbox/wire"
)

// ParameterStore reads SSM's parameters in the account and region of a request.
type ParameterStore interface {
	// Plain is the value of a parameter that is not a SecureString.
	Plain(r *wire.Request, name string) (value string, found bool)
}

// resolve reads the values of a spec's SSM-typed parameters. They then stay as they are, until the next change set or update.
func (s *Service) resolve(r *wire.Request, p *spec) error {
	p.resolved = map[string]string{}
	var missing []string
	for _, key := range sortedKeys(p.parameters) {
		name := p.parameters[key]
		if !strings.HasPrefix(p.template.Parameters[key].Type, "AWS::SSM::Parameter::Value<") || name == knownAfterApply {
			continue
		}
		value, found := s.Parameters.Plain(r, name)
		if !found {
			missing = append(missing, name)
		}
		p.resolved[key] = value
	}
	if missing != nil {
		return wire.Invalid("Unable to fetch parameters [%s] from parameter store for this account.", strings.Join(missing, ","))
	}
	return nil
}

// values are what Ref gives for each parameter.
func (p spec) values() map[string]string {
	values := map[string]string{}
	maps.Copy(values, p.parameters)
	maps.Copy(values, p.resolved)
	return values
}

func (p spec) shownParameters() (list []Parameter) {
	for _, name := range sortedKeys(p.parameters) {
		shown := Parameter{ParameterKey: name, ParameterValue: p.parameters[name], ResolvedValue: p.resolved[name]}
		if strings.EqualFold(string(p.template.Parameters[name].NoEcho), "true") {
			shown.ParameterValue = noEchoMask
			if shown.ResolvedValue != "" {
				shown.ResolvedValue = noEchoMask
			}
		}
		list = append(list, shown)
	}
	return list
}
