package redisstore

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/format"
)

// luaNumbers and luaStrings are the script's constants. Each has its value from Go,
// so that the two cannot differ.
var luaNumbers = map[string]int64{
	// The indexes of an entry's fields.
	"ID": 1, "EXPIRES": 2, "USED": 3, "MARK": 4, "TAIL": 5,

	"VERSION":         format.Version,
	"ID_HOLD_LIST":    format.IDHoldList,
	"ID_OFFENCES":     format.IDOffences,
	"ID_BAN":          format.IDBan,
	"ID_BACKOFF":      format.IDBackoff,
	"ID_OPERATOR_BAN": format.IDOperatorBan,
	"ID_DEPOSITED":    format.IDDeposited,
	"ID_CORRECTED":    format.IDCorrected,
	"ID_CREDIT_USED":  format.IDCreditUsed,
	"ID_RESERVED":     format.IDReserved,
	"ID_HOLD_SET":     format.IDHoldSet,
	"ID_OVERAGE":      format.IDOverage,
	"ID_CREDIT_DRAWN": format.IDCreditDrawn,
	"ID_NOTIFIED":     format.IDNotified,
	"ID_BAN_CAUSE":    format.IDBanCause,
	"ID_LABEL":        format.IDLabel,
	"ID_MEMBER":       format.IDMember,
	"ID_DAILY_ROW":    format.IDDailyRow,
	"FIRST_LIMIT_ID":  format.FirstLimitID,

	"ENTRY_SIZE":       format.EntrySize,
	"PAIR_SIZE":        format.PairSize,
	"LISTED_HOLD_SIZE": format.ListedHoldSize,
	"HOLD_SET_SIZE":    format.HoldSetSize,
	"NARROW_SLOT_SIZE": format.NarrowSlotSize,
	"WIDE_SLOT_SIZE":   format.WideSlotSize,

	"WIDE_AMOUNT":    format.WideAmount,
	"TICK_WRAP":      format.TickWrap,
	"MAX_PAIRS":      format.MaxPairs,
	"MAX_USED":       format.MaxUsed,
	"MAX_SUM":        format.MaxSum,
	"MAX_WAIT":       format.MaxWait,
	"MAX_LAPSES":     format.MaxLapses,
	"END_OF_TIME":    format.EndOfTime,
	"BURST_GRACE":    format.BurstGrace,
	"REFUND_WITHIN":  format.RefundWithin,
	"EXCESS_MEMORY":  format.ExcessMemory,
	"MAX_COUNT":      store.MaxCount,
	"MAX_HOLDS":      store.MaxHolds,
	"MAX_BACKLOG":    store.MaxBacklog,
	"LOG_LENGTH":     store.LogLength,
	"LOG_IDLE_TIME":  store.LogIdleTime.Milliseconds(),
	"NEVER":          store.Never.Milliseconds(),
	"BAN_MEMORY":     store.BanMemory.Milliseconds(),
	"SETTLE_WITHIN":  store.SettleWithin.Milliseconds(),
	"FOLLOWED_LEASE": store.FollowedLease.Milliseconds(),

	"HOLD_REFUNDS":    format.HoldRefunds,
	"HOLD_LAPSED":     format.HoldLapsed,
	"HOLD_FUNDING":    format.HoldFunding,
	"OWN_CREDIT":      int64(store.OwnCredit),
	"PAID_ELSEWHERE":  int64(store.PaidElsewhere),
	"NO_LEASE":        int64(store.NoLease),
	"LONG_LEASE":      int64(store.LongLease),
	"REFUNDING_LEASE": int64(store.RefundingLease),

	"SLIDING":          int64(store.Sliding),
	"FIXED":            int64(store.Fixed),
	"CALENDAR":         int64(store.Calendar),
	"BUCKET":           int64(store.Bucket),
	"BEYOND_REFUSE":    int64(store.BeyondRefuse),
	"BEYOND_CREDIT":    int64(store.BeyondCredit),
	"BEYOND_OVERAGE":   int64(store.BeyondOverage),
	"SHARE_REACHED":    int64(store.ShareReached),
	"CREDIT_EXHAUSTED": int64(store.CreditExhausted),
	"BAN_STARTED":      int64(store.BanStarted),

	"OFFEND":         int64(opOffend),
	"VETO":           int64(opVeto),
	"RENEW":          int64(opRenew),
	"PEEK":           int64(opPeek),
	"SETTLE":         int64(opSettle),
	"REFUND":         int64(opRefund),
	"DECIDE":         int64(opDecide),
	"AMEND":          int64(opAmend),
	"EVICTABLE":      evictable,
	"KEPT_BY_NAME":   keptByName,
	"SUMMED":         summed,
	"WITH_CREDIT":    withCredit,
	"MAX_BATCH":      maxBatch,
	"STEP_SIZE":      stepSize,
	"ITEM_HEAD_SIZE": itemHeadSize,
	"FUNDS_SIZE":     fundsSize,
	"SHARE_SIZE":     shareSize,

	"LIMITED":    int64(store.Limited),
	"ADMITTED":   int64(store.Admitted),
	"BANNED":     int64(store.Banned),
	"NOT_FOUND":  statusNotFound,
	"DONE":       statusDone,
	"LATE":       statusLate,
	"STALE":      statusStale,
	"UNREADABLE": statusUnreadable,
	"UNDECLARED": statusUndeclared,

	// Lua can unpack 8,000 values.
	"MAX_WRITTEN_TOGETHER": 3000,
	"EXPIRY_GRID":          expiryGrid.Milliseconds(),
	"SWEEP_AGAIN":          sweepAgain.Milliseconds(),
}

var luaStrings = map[string]string{
	"VERSION_BYTE":       fmt.Sprintf(`\%d`, format.Version),
	"DUE_MEMBER":         format.DueMember,
	"HOLD_MEMBER":        format.HoldMember,
	"AFTER_HOLD_MEMBERS": format.AfterHoldMembers,
	"SET_SUFFIX":         setSuffix,
	"EVENTS_SUFFIX":      eventsSuffix,
	"DROPPED_FIELD":      droppedField,
	"INDEX_TAG":          indexTag,
	"INDEX_DUE":          indexDue,
	"INDEX_NAMES":        indexNames,
	"INDEX_BANS":         indexBans,
}

var capitalWord = regexp.MustCompile(`\b[A-Z][A-Z_]+\b`)

// withConstants writes each constant's value in place of its name. Redis runs a
// script from its top on each call, so a literal is cheaper than a variable.
func withConstants(source string) string {
	return capitalWord.ReplaceAllStringFunc(source, func(word string) string {
		if number, ok := luaNumbers[word]; ok {
			return strconv.FormatInt(number, 10)
		}
		if text, ok := luaStrings[word]; ok {
			return "'" + text + "'"
		}
		return word
	})
}
