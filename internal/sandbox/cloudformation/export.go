package cloudformation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"konverge/internal/sandbox/wire"
)

// neighbours are the stacks that share a stack's exports: those of its account and region, itself included.
func (s *Service) neighbours(at location) (found []*stack) {
	for _, st := range s.stacks {
		if st.status != deleted && st.account == at.account && st.region == at.region {
			found = append(found, st)
		}
	}
	return found
}

func exportIn(outputs []Output, name string) (Output, bool) {
	at := slices.IndexFunc(outputs, func(output Output) bool { return output.ExportName == name })
	if at < 0 || name == "" {
		return Output{}, false
	}
	return outputs[at], true
}

func (s *Service) exported(importer *stack, name string) (string, error) {
	if strings.Contains(name, knownAfterApply) {
		return knownAfterApply, nil
	}
	for _, st := range s.neighbours(importer.location) {
		if output, found := exportIn(st.outputs, name); found {
			return output.OutputValue, nil
		}
	}
	return "", reason(fmt.Sprintf("No export named %s found.", name))
}

// importers are the stacks that use an export.
func (s *Service) importers(at location, name string) []*stack {
	return slices.DeleteFunc(s.neighbours(at), func(st *stack) bool { return !st.importedNames[name] })
}

func namesOf(stacks []*stack) (names []string) {
	for _, st := range stacks {
		names = append(names, st.name)
	}
	return names
}

// checkExports refuses new outputs that take another stack's export name, or drop or change an export in use.
func (s *Service) checkExports(st *stack, next []Output) error {
	for _, other := range s.neighbours(st.location) {
		for _, output := range next {
			if _, taken := exportIn(other.outputs, output.ExportName); taken && other != st {
				return reason(fmt.Sprintf("Export with name %s is already exported by stack %s.", output.ExportName, other.name))
			}
		}
	}
	for _, output := range st.outputs {
		users := s.importers(st.location, output.ExportName)
		switch successor, kept := exportIn(next, output.ExportName); {
		case len(users) == 0:
		case !kept:
			return inUse(output, "deleted", users)
		case successor.OutputValue != output.OutputValue:
			return inUse(output, "updated", users)
		}
	}
	return nil
}

// exportInUse is why a stack cannot be deleted, or nil. The stacks that go with it do not count as users.
func (s *Service) exportInUse(doomed *stack) error {
	for _, st := range s.neighbours(doomed.location) {
		if !st.within(doomed) {
			continue
		}
		for _, output := range st.outputs {
			users := slices.DeleteFunc(s.importers(st.location, output.ExportName), func(user *stack) bool { return user.within(doomed) })
			if len(users) > 0 {
				return inUse(output, "deleted", users)
			}
		}
	}
	return nil
}

func (st *stack) within(outer *stack) bool {
	return st == outer || st.parent != nil && st.parent.within(outer)
}

func inUse(output Output, verb string, users []*stack) error {
	return reason(fmt.Sprintf("Export %s cannot be %s as it is in use by %s", output.ExportName, verb, strings.Join(namesOf(users), " and ")))
}

type importList struct {
	Imports   members[string]
	NextToken string `xml:",omitempty"`
}

func (s *Service) listImports(r *wire.Request, in *struct{ ExportName, NextToken string }) (out importList, err error) {
	users := s.importers(location{account: r.Account, region: r.Region}, in.ExportName)
	out.Imports.Members, out.NextToken, err = wire.Page(namesOf(users), in.NextToken, pageSize)
	if len(users) == 0 {
		err = wire.Invalid("Export '%s' is not imported by any stack.", in.ExportName)
	}
	return out, cmp.Or(r.Allow("cloudformation:ListImports", "*"), err)
}
