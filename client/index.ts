export type { Answer, AnswerOf, UncheckedCall } from "../core/answer.ts";
export { type Attachment, attachment } from "../core/attachment.ts";
export type { AuditRecord } from "../core/audit.ts";
export type { ChildInfo } from "../core/children.ts";
export type { Erasure, Kept } from "../core/erasure.ts";
export {
  ConfigError,
  ConversationError,
  type ConversationErrorCode,
  OutlastError,
  UnavailableError,
} from "../core/errors.ts";
export type { AttachmentInfo, CallReport, ConversationEvent, DurableEvent, LiveEvent } from "../core/events.ts";
export type { ConversationExport, ExportGap } from "../core/export.ts";
export { readExport } from "../core/export-checks.ts";
export { type RecordedStep, recordedSteps, type StepInput } from "../core/export-steps.ts";
export type { Entry, HookCallReport } from "../core/journal.ts";
export { KeyError } from "../core/key-error.ts";
export type { Decision, Request } from "../core/request.ts";
export { ScheduleError, type ScheduleOptions } from "../core/schedule.ts";
export type { ConversationStatus } from "../core/search.ts";
export type { Settings, TlsOptions } from "../core/settings.ts";
export type { Actor } from "../core/tool.ts";
export { TurnError, type TurnErrorReason } from "../core/turn-error.ts";
export type { QueuedMessage, WhenBusy } from "../core/wire.ts";
export type { AuditFilter } from "../stores/audit/list.ts";
export type { AuditPruneOptions, AuditPruneResult } from "../stores/audit/prune.ts";
export type { AuditCheckpoint, AuditVerdict } from "../stores/audit/verify.ts";
export type { ActorOptions } from "./actor.ts";
export { type AuditTrail, type AuditTrailOptions, openAudit } from "./audit.ts";
export { type Client, type ConversationOptions, connect, type RunOptions } from "./client.ts";
export type { Conversation, TranscriptOptions } from "./conversation.ts";
export type { Approval, Denial, Settlement } from "./decide.ts";
export type { Encryption, EncryptionMode, EncryptionStatus } from "./encryption.ts";
export type { DeleteOptions, EraseOptions } from "./erase.ts";
export type { ExportOptions } from "./export.ts";
export type { FollowOptions } from "./follow.ts";
export type { EffectKey, KeyHolder } from "./keys.ts";
export type { ConversationInfo, ListOptions } from "./list.ts";
export type { SendOptions } from "./message.ts";
export type { PruneOptions, PruneResult } from "./prune.ts";
export type { OpenRequest, RequestsOptions } from "./requests.ts";
export type { BackfillOptions, PauseOptions, TriggeredRun } from "./schedules/control.ts";
export type { Schedules } from "./schedules/index.ts";
export type { RunInfo, ScheduleInfo, ScheduleListOptions } from "./schedules/info.ts";
export type { ScheduleChange, SyncOptions } from "./schedules/sync.ts";
export type { ConnectOptions } from "./session.ts";
export type { Turn } from "./turn.ts";
export type { UnsettledRequest } from "./unknown.ts";
export type { Unreadable } from "./unreadable.ts";
