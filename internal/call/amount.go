package call

import (
	"math/big"
	"strings"
)

// Amount is a decimal that a budget adds up, in millionths.
type Amount int64

// One is the amount 1, and MaxAmount the largest budget.
const (
	One       Amount = 1e6
	MaxAmount        = 1e12 * One
)

// AmountOf rounds a number that is not negative up. One that no budget could
// hold becomes the first amount past MaxAmount.
func AmountOf(x *big.Rat) (a Amount, exact bool) {
	n, rest := new(big.Int).QuoRem(new(big.Int).Mul(x.Num(), big.NewInt(int64(One))), x.Denom(), new(big.Int))
	if n.Cmp(big.NewInt(int64(MaxAmount))) > 0 {
		return MaxAmount + 1, false
	}
	return Amount(n.Int64()) + Amount(rest.Sign()), rest.Sign() == 0
}

// String gives no more decimals than it must, as in 199.9.
func (a Amount) String() string {
	return strings.TrimSuffix(strings.TrimRight(big.NewRat(int64(a), int64(One)).FloatString(6), "0"), ".")
}
