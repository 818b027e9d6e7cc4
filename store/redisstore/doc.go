// Package redisstore counts in Redis 6.2 or later, so that replicas share their
// limits. One Lua script decides a batch of requests on Redis's clock, and no
// charge is ever sent twice.
//
// A record is a string under its own name, and package ledger describes its bytes. These
// other keys are part of the stored format too. NS stands for the namespace.
//
//	RECORD:@set                          the record's set, with its holds
//	RECORD:@events                       its events, until the sweeper moves them to their queue
//	NS:{a:ACCOUNT}:@values               an account's records of the class ByAccount, by last use
//	NS:{@index}:names, bans              the records with no expiry, and those with a ban
//	NS:{@index}:due, scans               when to look at each again, and when the last scan ended
//	NS:{@index}:outbox, events, attempts the queue of events
//	NS:queue:{NAME}:due, texts, attempts any other queue
//	NS:note:NAME                         a note
//	NS:log:{NAME}, and that + :newest    a log's entries, and the newest one's cursor
//	NS:mark:{NUMBER}                     a random value on each primary, whose loss starts a generation
//
// Under a volatile-* policy, Redis may evict any key that has an expiry. So only the
// records of the class ByAnyone get one, unless they have an operator's ban. The index
// lists the others, and each replica deletes those that have ended.
package redisstore
