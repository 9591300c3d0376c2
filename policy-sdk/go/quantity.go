package policy

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

const (
	nanosPerUnit  = 1_000_000_000
	decimalDigits = "0123456789"
)

var (
	binarySuffixes  = []string{"Ki", "Mi", "Gi", "Ti", "Pi", "Ei"}
	decimalSuffixes = []string{"n", "u", "m", "", "k", "M", "G", "T", "P", "E"}
)

// Quantity is an exact amount, such as 500m or 1.5Gi. The zero value is 0, and no method changes its receiver.
type Quantity struct {
	nanos  big.Int
	binary bool
}

// ParseQuantity reads a quantity as Kubernetes does.
func ParseQuantity(text string) (Quantity, error) {
	negative, rest := cutSign(strings.Trim(text, " \t\n\v\f\r"))
	whole, suffix := cutDigits(rest)
	var fraction string
	if rest, found := strings.CutPrefix(suffix, "."); found {
		fraction, suffix = cutDigits(rest)
	}
	power, shift, known := scaleOf(suffix)
	if !known || whole+fraction == "" {
		return Quantity{}, fmt.Errorf("%.64q is not a quantity such as 500m, 1.5Gi or 2", text)
	}
	power -= len(fraction)

	q := Quantity{binary: shift > 0}
	nanos := &q.nanos
	nanos.SetString(whole+fraction, 10)
	nanos.Lsh(nanos, shift)
	// Beyond these bounds a power changes nothing but the cost.
	if power >= 0 {
		nanos.Mul(nanos, powerOfTen(min(power, 40)))
	} else if _, rest := nanos.QuoRem(nanos, powerOfTen(min(-power, len(text)+20)), new(big.Int)); rest.Sign() != 0 {
		nanos.Add(nanos, big.NewInt(1))
	}
	if q.binary {
		if most := NewQuantity(math.MaxInt64); q.Cmp(most) > 0 {
			nanos.Set(&most.nanos)
		}
	} else if nanos.BitLen() > 127 {
		return Quantity{}, fmt.Errorf("%.64q is too large: the limit is 1e29", text)
	}
	if negative {
		nanos.Neg(nanos)
	}
	return q, nil
}

// MustParseQuantity is [ParseQuantity] for a constant. It panics on an error.
func MustParseQuantity(text string) Quantity {
	q, err := ParseQuantity(text)
	if err != nil {
		panic(err)
	}
	return q
}

// NewQuantity is a whole number, such as a count of Pods to multiply by.
func NewQuantity(units int64) (q Quantity) {
	q.nanos.Mul(big.NewInt(units), big.NewInt(nanosPerUnit))
	return q
}

// Cmp is -1, 0 or 1 as q is less than, equal to or more than other. 0.5 equals 500m.
func (q Quantity) Cmp(other Quantity) int { return q.nanos.Cmp(&other.nanos) }

// IsZero reports whether q is 0.
func (q Quantity) IsZero() bool { return q.nanos.Sign() == 0 }

// Add returns the sum.
func (q Quantity) Add(other Quantity) Quantity {
	sum := Quantity{binary: q.binary || other.binary}
	sum.nanos.Add(&q.nanos, &other.nanos)
	return sum
}

// Sub returns the difference.
func (q Quantity) Sub(other Quantity) Quantity {
	difference := Quantity{binary: q.binary || other.binary}
	difference.nanos.Sub(&q.nanos, &other.nanos)
	return difference
}

// Mul returns the product, rounded toward zero at the ninth decimal.
func (q Quantity) Mul(factor Quantity) Quantity {
	product := Quantity{binary: q.binary}
	product.nanos.Mul(&q.nanos, &factor.nanos).Quo(&product.nanos, big.NewInt(nanosPerUnit))
	return product
}

// String is the canonical form: no fraction, and the largest suffix that allows that.
func (q Quantity) String() string {
	if q.IsZero() {
		return "0"
	}
	value, step, suffixes := &q.nanos, int64(1000), decimalSuffixes
	if kibis, exact := divide(value, 1024*nanosPerUnit); exact && q.binary {
		value, step, suffixes = kibis, 1024, binarySuffixes
	}
	for len(suffixes) > 1 {
		smaller, exact := divide(value, step)
		if !exact {
			break
		}
		value, suffixes = smaller, suffixes[1:]
	}
	return value.String() + suffixes[0]
}

// MarshalText implements [encoding.TextMarshaler].
func (q Quantity) MarshalText() ([]byte, error) { return []byte(q.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (q *Quantity) UnmarshalText(text []byte) (err error) {
	*q, err = ParseQuantity(string(text))
	return err
}

// UnmarshalJSON takes a string or a number.
func (q *Quantity) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		return nil
	}
	return q.UnmarshalText([]byte(strings.Trim(string(text), `"`)))
}

// scaleOf gives the powers of ten and of two that turn a number with this suffix into billionths.
func scaleOf(suffix string) (power int, shift uint, known bool) {
	if index := slices.Index(decimalSuffixes, suffix); index >= 0 {
		return 3 * index, 0, true
	}
	if index := slices.Index(binarySuffixes, suffix); index >= 0 {
		return 9, 10 * uint(index+1), true
	}
	_, digits := cutSign(suffix[1:])
	exponent, err := strconv.Atoi(suffix[1:])
	return 9 + exponent, 0, (suffix[0] == 'e' || suffix[0] == 'E') && err == nil && len(digits) <= 9
}

func cutSign(text string) (negative bool, rest string) {
	if rest, negative = strings.CutPrefix(text, "-"); negative {
		return true, rest
	}
	return false, strings.TrimPrefix(text, "+")
}

func cutDigits(text string) (digits, rest string) {
	rest = strings.TrimLeft(text, decimalDigits)
	return text[:len(text)-len(rest)], rest
}

func powerOfTen(power int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(power)), nil)
}

func divide(value *big.Int, by int64) (quotient *big.Int, exact bool) {
	quotient, rest := new(big.Int).QuoRem(value, big.NewInt(by), new(big.Int))
	return quotient, rest.Sign() == 0
}
