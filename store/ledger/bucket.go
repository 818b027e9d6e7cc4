package ledger

import "github.com/plangate/plangate/store/internal/format"

// A bucket counts its debt: the tokens that it lacks, times the period. So each
// millisecond pays off the limit's count, and all numbers are whole.

func (c counter) refill() {
	if c.now <= c.mark {
		return
	}
	// Capping the time at that to refill keeps the product from overflowing.
	elapsed := min(c.now-c.mark, format.CeilDiv(c.used, c.limit.Count))
	c.used = max(c.used-elapsed*c.limit.Count, 0)
	c.mark = c.now
}

func (c counter) addDebt(amount int64, refundable bool) {
	if refundable {
		c.noteLowPoint()
	} else {
		c.tail = nil
	}
	amount = min(amount, format.CeilDiv(format.MaxSum, c.period))
	c.used = min(c.used+amount*c.period, format.MaxSum)
	c.expireWhenFull()
}

// noteLowPoint records the debt before a charge. Had a refunded reserve never
// been charged, the debt would be lower only by the least that it has been since.
func (c counter) noteLowPoint() {
	points := readPairs(c.tail)
	for len(points) > 0 && points[len(points)-1].amount >= c.used {
		points = points[:len(points)-1]
	}
	points = append(points, pair{time: c.mark, amount: c.used})
	if len(points) > format.MaxPairs {
		// Merging the two oldest can only make a refund smaller.
		points[1].amount = min(points[0].amount, points[1].amount)
		points = points[1:]
	}
	c.tail = writePairs(points)
}

func (c counter) refundDebt(amount, chargedAt int64) {
	relief := min(min(amount, c.inUse())*c.period, c.used)
	points := readPairs(c.tail)
	for _, point := range points {
		if point.time > chargedAt {
			relief = min(relief, point.amount)
		}
	}
	for i := range points {
		if points[i].time > chargedAt {
			points[i].amount -= relief
		}
	}
	c.used -= relief
	c.tail = writePairs(points)
	c.expireWhenFull()
}

func (c counter) expireWhenFull() {
	c.expires = c.mark + min(format.CeilDiv(c.used, c.limit.Count), format.MaxWait)
}
