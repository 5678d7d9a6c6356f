export {
  ConfigError,
  ConversationError,
  type ConversationErrorCode,
  KeyError,
  OutlastError,
  UnavailableError,
} from "../core/base/errors.ts";
export type { Settings, TlsOptions } from "../core/base/settings.ts";
export { readExport } from "../core/checks/export.ts";
export { type Attachment, attachment } from "../core/define/attachment.ts";
export { ScheduleError, type ScheduleOptions } from "../core/define/schedule.ts";
export type { Actor } from "../core/define/tool.ts";
export type { Entry, HookCallReport } from "../core/journal/entries.ts";
export type { Decision, Request } from "../core/journal/request.ts";
export { TurnError, type TurnErrorReason } from "../core/journal/turn-error.ts";
export type { NotUndoneCall, NotUndoneReason, UndoneCall, UndoReport } from "../core/journal/undo.ts";
export type { Answer, AnswerOf, UncheckedCall } from "../core/views/answer.ts";
export type { AttachmentInfo, CallReport, ConversationEvent, DurableEvent, LiveEvent } from "../core/views/events.ts";
export { type RecordedStep, recordedSteps, type StepInput } from "../core/views/export-steps.ts";
export { toUIMessages, type UiMessage, type UiPart, type UiToolPart } from "../core/views/ui-messages.ts";
export type { AuditRecord } from "../core/wire/audit.ts";
export type { ChildInfo } from "../core/wire/children.ts";
export type { QueuedMessage, WhenBusy } from "../core/wire/conversation.ts";
export type { Erasure, Kept } from "../core/wire/erasure.ts";
export type { ConversationExport, ExportGap } from "../core/wire/export.ts";
export type { Priority } from "../core/wire/quota.ts";
export type { ConversationStatus } from "../core/wire/search.ts";
export type { Wakeup } from "../core/wire/wakeup.ts";
export type { EncryptionMode } from "../encryption/policy.ts";
export type { AuditFilter } from "../stores/audit/list.ts";
export type { AuditPruneOptions, AuditPruneResult } from "../stores/audit/prune.ts";
export type { AuditCheckpoint, AuditVerdict } from "../stores/audit/verify.ts";
export { createDataConverter, type DataConverterOptions } from "../stores/data-converter.ts";
export type { PruneResult } from "../stores/index.ts";
export { type AuditTrail, type AuditTrailOptions, openAudit } from "./audit.ts";
export { type Client, type ConversationOptions, connect, type RunOptions } from "./client.ts";
export type { ActorOptions } from "./connection/actor.ts";
export type { ConnectOptions } from "./connection/session.ts";
export type { Conversation, TranscriptOptions } from "./conversation.ts";
export type { Approval, Denial, DenyOptions, Settlement } from "./decide.ts";
export type { Encryption, EncryptionStatus } from "./encryption.ts";
export type { DeleteOptions, EraseOptions } from "./erase.ts";
export type { FollowOptions } from "./follow/follow.ts";
export type { EffectKey, KeyHolder } from "./keys.ts";
export type { SendOptions } from "./message.ts";
export type { PruneOptions } from "./prune.ts";
export type { Description } from "./read/describe.ts";
export type { ExportOptions } from "./read/export.ts";
export type { ListOptions } from "./read/list.ts";
export type { OpenRequest, RequestsOptions } from "./read/requests.ts";
export type { LateSettlement, UnsettledRequest } from "./read/unknown.ts";
export type { ConversationInfo, Unreadable } from "./read/visibility.ts";
export type { ForkOptions } from "./rewind/fork.ts";
export type { PastCall, PastMessage } from "./rewind/import.ts";
export type { RegenerateOptions } from "./rewind/regenerate.ts";
export type { BackfillOptions, PauseOptions, TriggeredRun } from "./schedules/control.ts";
export type { Schedules } from "./schedules/index.ts";
export type { RunInfo, ScheduleInfo, ScheduleListOptions } from "./schedules/info.ts";
export type { ScheduleChange, SyncOptions } from "./schedules/sync.ts";
export type { SignIn, SignInOptions } from "./sign-in.ts";
export type { Turn } from "./turn.ts";
