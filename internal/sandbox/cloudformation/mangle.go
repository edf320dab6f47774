package cloudformation

import (
	"slices"
	"strings"
	"unicode"
)

// shownText is text as GetTemplate and DescribeStacks give it.
func (s *Service) shownText(text string) string {
	if !s.ManglesText {
		return text
	}
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII {
			return '?'
		}
		return r
	}, text)
}

// shownStack is a stack as DescribeStacks gives it.
func (s *Service) shownStack(st *stack) Stack {
	out := st.describe()
	out.Description = s.shownText(out.Description)
	out.Outputs = slices.Clone(out.Outputs)
	for i, output := range out.Outputs {
		out.Outputs[i].OutputValue = s.shownText(output.OutputValue)
	}
	for i, p := range out.Parameters {
		out.Parameters[i] = Parameter{p.ParameterKey, s.shownText(p.ParameterValue), s.shownText(p.ResolvedValue)}
	}
	for i, t := range out.Tags {
		out.Tags[i] = tag{s.shownText(t.Key), s.shownText(t.Value)}
	}
	return out
}
