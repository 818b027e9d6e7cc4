package operator

import (
	"testing"

	"github.com/plangate/plangate/plans"
)

func TestARuleCalledPlanIsAMeterOfItsOwn(t *testing.T) {
	policy, err := plans.Parse("p.yaml", []byte("rules: {name: plan, limits: 1/h}"))
	if err != nil {
		t.Fatal(err)
	}
	for name, stored := range map[string]string{"plan": "", "rule:plan": "plan"} {
		found, err := findMeter(policy, name)
		if err != nil || found.stored.Rule != stored || storedMeter(policy, found.stored).name != name {
			t.Errorf("%s is %+v, %v; its records give %+v", name, found, err, storedMeter(policy, found.stored))
		}
	}
}
