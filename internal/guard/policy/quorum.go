package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/human"
)

// Quorum is who must approve a call: all of its needs must be met. When it is
// empty, any one person will do.
type Quorum []Need

// Need is what one rule asks for: Count people, each with one of the roles, if it names any.
type Need struct {
	By    []string `json:"by,omitempty"`
	Count int      `json:"count"`
}

func quorumOf(a *config.Approval) Quorum {
	if len(a.By) == 0 && a.Count <= 1 {
		return nil
	}
	return Quorum{{slices.Compact(slices.Sorted(slices.Values(a.By))), max(a.Count, 1)}}
}

// and sorts the needs, so that the order of the rules does not matter.
func (q Quorum) and(other Quorum) Quorum {
	compare := func(a, b Need) int { return cmp.Or(slices.Compare(a.By, b.By), b.Count-a.Count) }
	all := slices.Concat(q, other)
	slices.SortFunc(all, compare)
	return slices.CompactFunc(all, func(a, b Need) bool { return slices.Equal(a.By, b.By) })
}

// Accepts reports whether the approval of someone with these roles counts for n.
func (n Need) Accepts(roles []string) bool {
	return len(n.By) == 0 || slices.ContainsFunc(n.By, func(role string) bool { return slices.Contains(roles, role) })
}

// String gives such as "2 people with the role finance".
func (n Need) String() string {
	people := human.Count(n.Count, "person", "people")
	if len(n.By) == 0 {
		return people
	}
	return fmt.Sprintf("%s with the role %s", people, strings.Join(n.By, " or "))
}

func (q Quorum) String() string { return strings.Join(namesOf(q, Need.String), ", and ") }
