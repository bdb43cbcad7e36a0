package meter

import (
	"context"
	"slices"
	"testing"
)

func TestAPeakChargesOnlyForGrowthThatWasGranted(t *testing.T) {
	var charges []int
	ctx := With(t.Context(), func(_ context.Context, bytes int) error {
		if charges = append(charges, bytes); bytes > 100 {
			return context.Canceled
		}
		return nil
	})
	var peak Peak
	for _, size := range []int{10, 4, 10, 500, 15} {
		if err := peak.Reach(ctx, size); (err != nil) != (size == 500) {
			t.Errorf("reaching %d gives %v", size, err)
		}
	}
	if want := []int{10, 490, 5}; !slices.Equal(charges, want) {
		t.Errorf("got the charges %v, want %v", charges, want)
	}
}

func TestOnlyStructureHasADecodeCost(t *testing.T) {
	for json, want := range map[string]int{
		`"{[,\",{"`:           0,
		`["\\",2,3]`:          3 * ValueCost,
		`{"a":{"b":1},"c":2}`: 2*ObjectCost + 3*ValueCost,
	} {
		if got := DecodeCost([]byte(json)); got != want {
			t.Errorf("%s costs %d, want %d", json, got, want)
		}
	}
}
