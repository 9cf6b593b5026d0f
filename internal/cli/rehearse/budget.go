package rehearse

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/decklog/decklog/internal/call"
	"github.com/decklog/decklog/internal/record/calllog"
	"github.com/decklog/decklog/internal/wire"
)

// amountKeys are the arguments that a budget is suggested for, likeliest first.
var amountKeys = []string{"amount", "amount_cents", "amountCents", "amount_usd", "total", "cents", "cost", "price"}

// spending is what one tool's calls gave as their amount.
type spending struct {
	key              string
	succeeded, given int64           // calls; those of them with an amount
	perDay           float64         // the most that any caller's calls ran with
	refused          map[int]float64 // what the calls that never ran asked for, by the binary exponent of their amount
}

func (s *spending) add(row *calllog.Row, p *pace) {
	arguments := row.Arguments.JSON()
	for i := 0; i < len(amountKeys) && s.key == ""; i++ {
		if wire.Get(arguments, amountKeys[i]) != nil {
			s.key = amountKeys[i]
		}
	}
	if row.OK() {
		s.succeeded++
	}
	amount, err := strconv.ParseFloat(string(wire.Get(arguments, s.key)), 64)
	if s.key == "" || err != nil || amount < 0 {
		return
	}
	if !ran(row) {
		if s.refused == nil {
			s.refused = map[int]float64{}
		}
		s.refused[math.Ilogb(amount)] += amount
		return
	}
	if row.OK() {
		s.given++
	}
	if p.day == nil {
		p.day = new(window[float64])
	}
	s.perDay = max(s.perDay, p.day.add(row.Time, 24*time.Hour, amount))
}

// fits reports whether the calls that ran would fit in a budget even if the refused ones were let through.
func (s *spending) fits(budget int64) bool {
	total := s.perDay
	for exponent, sum := range s.refused {
		if math.Ldexp(1, exponent) <= float64(budget) { // the budget itself stops a larger call
			total += sum
		}
	}
	return total <= float64(budget)
}

// budget leaves the rule off if it rests on too little, or would refuse a call that succeeded.
func (d *draft) budget(u *usage, nameless bool) {
	s := u.spending
	if s.given == 0 || s.perDay == 0 || s.perDay > float64(call.MaxAmount/call.One)/(2*headroom) {
		return
	}
	most := roundUp(int64(math.Ceil(headroom * s.perDay)))
	margin, stopped := "  ", "none that succeeded"
	switch {
	case s.given < s.succeeded:
		margin, stopped = "  # ", callCount(s.succeeded-s.given)+" that succeeded, whose amount the log lacks"
	case nameless:
		margin, stopped = "  # ", stopped+", unless a call with no name in the log was this tool's"
	case u.calls < enoughCalls:
		margin, stopped = "  # ", fmt.Sprintf("%s, but is left off below %d calls", stopped, enoughCalls)
	case !s.fits(most):
		margin, stopped = "  # ", stopped+", as long as your own rules keep refusing the calls that were refused"
	}
	d.rule(margin, u, fmt.Sprintf("limit: {sum: args.%s, max: %d, every: 1d}  # one caller's busiest day came to %.2f; it would have stopped %s",
		s.key, most, s.perDay, stopped))
}
