package tabular_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/tabular"
)

func TestNumbers(t *testing.T) {
	var numbers tabular.Numbers
	for cell, want := range map[string]string{
		"64Gi": "64Gi", "1.234": "1.234", "0,125": "0.125", "1,5 GiB": "1.5 GiB", "1,5E+03": "1.5E+03", "1234,567": "1234.567",
		"1,234,567": "1234567", "1,234.5": "1234.5", "1.234,5": "1234.5", "1.234.567": "1234567", "1\u00a0234,5": "1234.5", "1'234": "1234",
	} {
		got, err := numbers.Plain(cell)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, cell := range []string{"1,234", "1,2,3", "12 34", "NaN", "inf", "about 5", "#DIV/0!", ""} {
		_, err := numbers.Float(cell)
		assert.Error(t, err, cell)
	}
}
