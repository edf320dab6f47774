package stack

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"konverge/internal/awserr"
	"konverge/internal/driver"
	"konverge/internal/driver/template"
	"konverge/internal/resource"
	"konverge/internal/schema"
)

// A parameter of the type AWS::SSM::Parameter::Value<…> names one in Parameter Store. The stack keeps
// the value that its last change set read there, and CloudFormation's drift detection does not look.

const (
	// maxNames is how many parameters one GetParameters takes.
	maxNames = 10
	// parameterErrorField is the status field that says why a value could not be compared.
	parameterErrorField = "parameterCheckError"
)

func resolvedPath(key string) string { return "parameters." + key + ".resolvedValue" }

// staleParameters are the SSM-typed parameters whose values have changed in Parameter Store.
// It makes no call for a stack that has none.
func (s *session) staleParameters(ctx context.Context, seen *driver.Observation, live *types.Stack, wanted spec, model resource.Fields) ([]resource.Difference, error) {
	watched := slices.DeleteFunc(slices.Clone(live.Parameters), func(p types.Parameter) bool {
		return p.ResolvedValue == nil || (schema.Path{"Parameters", aws.ToString(p.ParameterKey)}).Covered(s.ignored)
	})
	if len(watched) == 0 {
		return nil, nil
	}
	body := sync.OnceValues(func() ([]byte, error) { return s.deployedTemplate(ctx, live.StackId) })
	names, err := storeNames(watched, wanted, body)
	if err != nil {
		return nil, err
	}
	hidden := s.masker(model, live.Parameters)
	stored, err := s.readStore(ctx, slices.Compact(slices.Sorted(maps.Values(names))))
	if err != nil && awserr.Classify(err).Retry == resource.RetrySoon {
		return nil, err
	}
	if err != nil {
		seen.Status[parameterErrorField] = s.quote(ctx, new(awserr.Message(err)), hidden)
		seen.DriftUnknown = true
		return nil, nil
	}
	var stale []resource.Difference
	var missing []string
	for _, p := range watched {
		key := aws.ToString(p.ParameterKey)
		now, found := stored[names[key]]
		if !found {
			missing = append(missing, key)
			continue
		}
		outdated, err := s.outdated(ctx, live, *p.ResolvedValue, now)
		if err != nil {
			return nil, err
		}
		if !outdated {
			continue
		}
		text, err := body()
		if err != nil {
			return nil, err
		}
		if template.Deploys(text, key) {
			stale = append(stale, resolvedDifference(key, p.ResolvedValue, now.Value, hidden))
		}
	}
	if missing != nil {
		seen.Status[parameterErrorField] = fmt.Sprintf("Parameter Store has no plain value for %s, so the next change set will fail", strings.Join(missing, ", "))
	}
	return stale, nil
}

// storeNames are the names in Parameter Store, by the template's parameter. That of a NoEcho one comes from the spec or the template.
func storeNames(parameters []types.Parameter, wanted spec, body func() ([]byte, error)) (map[string]string, error) {
	names := map[string]string{}
	for _, p := range parameters {
		key, name := aws.ToString(p.ParameterKey), aws.ToString(p.ParameterValue)
		if name == template.NoEcho {
			name = wanted.Parameters[key]
		}
		if name == "" {
			text, err := body()
			if err != nil {
				return nil, err
			}
			name = template.Parameters(text)[key].Default
		}
		if name != "" {
			names[key] = name
		}
	}
	return names, nil
}

// readStore gives each parameter under all the names by which it can be asked for.
// It makes the call that CloudFormation makes, so a role that deploys the stack needs no further permission.
func (s *session) readStore(ctx context.Context, names []string) (map[string]ssmtypes.Parameter, error) {
	client, stored := ssm.NewFromConfig(s.AWS), map[string]ssmtypes.Parameter{}
	for batch := range slices.Chunk(names, maxNames) {
		out, err := client.GetParameters(ctx, &ssm.GetParametersInput{Names: batch})
		if err != nil {
			return nil, err
		}
		for _, p := range out.Parameters {
			if p.Type == ssmtypes.ParameterTypeSecureString {
				continue
			}
			bare := strings.TrimPrefix(aws.ToString(p.Name), "/")
			for _, name := range []string{bare, "/" + bare, aws.ToString(p.ARN)} {
				stored[name+aws.ToString(p.Selector)] = p
			}
		}
	}
	return stored, nil
}

// outdated reports whether the value that a stack was deployed with is no longer Parameter Store's.
// Of a NoEcho value, only the time can tell.
func (s *session) outdated(ctx context.Context, live *types.Stack, deployed string, now ssmtypes.Parameter) (bool, error) {
	if deployed != template.NoEcho {
		value := aws.ToString(now.Value)
		return deployed != value && deployed != template.Mangle(value), nil
	}
	since, err := s.lastSuccess(ctx, live)
	return aws.ToTime(now.LastModifiedDate).After(since), err
}

// lastSuccess is when the last deployment began that did not roll back.
func (s *session) lastSuccess(ctx context.Context, live *types.Stack) (time.Time, error) {
	if succeeded(live.StackStatus) {
		return lastUpdate(live), nil
	}
	reached := false
	events, err := s.history(ctx, aws.ToString(live.StackId), func(event types.StackEvent) bool {
		reached = reached || ofStack(event) && succeeded(types.StackStatus(event.ResourceStatus))
		return reached && opens(event)
	})
	if len(events) == 0 {
		return lastUpdate(live), err
	}
	return aws.ToTime(events[0].Timestamp), nil
}

func resolvedDifference(key string, was, is *string, hidden *masker) resource.Difference {
	d := resource.Difference{Path: resolvedPath(key), Change: "Modify", Found: shown(was), Wanted: shown(is)}
	if hidden.parameters[key] {
		return masked(d)
	}
	return d
}

// resolvedDifferences are the new values that a change set has read from Parameter Store.
func resolvedDifferences(before, after []types.Parameter, hidden *masker) (found []resource.Difference) {
	deployed := map[string]*string{}
	for _, p := range before {
		deployed[aws.ToString(p.ParameterKey)] = p.ResolvedValue
	}
	for _, p := range after {
		key := aws.ToString(p.ParameterKey)
		if was := deployed[key]; was != nil && p.ResolvedValue != nil && *was != *p.ResolvedValue && *was != template.Mangle(*p.ResolvedValue) {
			found = append(found, resolvedDifference(key, was, p.ResolvedValue, hidden))
		}
	}
	return found
}
