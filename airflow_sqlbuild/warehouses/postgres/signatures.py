"""Telling whether a table has been written to: from a log if we watch it, or else from its rows.

A watched table has a statement trigger that adds a row to its schema's log. The log is only ever
appended to, so writers never wait for each other, and a row commits with the write that it notes.
"""

from airflow_sqlbuild.logs import log
from airflow_sqlbuild.warehouses.base import Warehouse
from airflow_sqlbuild.warehouses.postgres.swap import attempt
from airflow_sqlbuild.warehouses.relation import Relation
from airflow_sqlbuild.warehouses.sqltext import literal

# The name of the log, the trigger and its function.
_NAME = "_sqlbuild_writes"

# It runs as its owner, so that writers need no rights on the log, and it leaves alone a log that is
# missing or someone else's.
_FUNCTION = f"""
    returns trigger language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
    declare
        writes regclass := to_regclass(format('%I.{_NAME}', tg_table_schema));
    begin
        if (select pg_get_userbyid(relowner) from pg_class where oid = writes) = current_user then
            execute format('insert into %s values ($1, txid_current(), $2) on conflict do nothing',
                writes) using tg_relid, tg_table_name;
        end if;
        return null;
    end $$"""

# A crash empties an unlogged table, a policy changes what we see without a write, and a write
# through a parent or a child fires no trigger here.
_WATCHABLE = """c.relkind = 'r' and c.relpersistence = 'p' and not row_security_active(c.oid)
    and not exists (select from pg_inherits where c.oid in (inhrelid, inhparent))"""

# `xmin` moves if the trigger was disabled for a while. `relnatts` counts dropped columns too, and
# renaming an enum's label changes values without a write.
_STATE = f"""
    select c.oid, {_WATCHABLE}, t.oid is not null, c.relnatts, array(
        select e.enumlabel::text from pg_attribute a join pg_enum e on e.enumtypid = a.atttypid
        where a.attrelid = c.oid order by a.attnum, e.oid), (
        select array[w.oid::regclass::text, w.oid::text, t.xmin::text, c.relfilenode::text]
        from pg_class w join pg_proc f on f.proowner = w.relowner
        where w.relnamespace = c.relnamespace and w.relname = '{_NAME}' and f.oid = t.tgfoid
            and t.tgenabled = 'A' and has_table_privilege(w.oid, 'select'))
    from pg_class c left join pg_trigger t on t.tgrelid = c.oid and t.tgname = '{_NAME}'
    where c.oid = %s::regclass"""

_HAS_FOREIGN_ROWS = """
    with recursive family as (
        select %s::oid as oid union select inhrelid from pg_inherits, family where inhparent = oid)
    select 1 from family join pg_foreign_table on ftrelid = family.oid"""


def signature(warehouse: Warehouse, table: Relation) -> str:
    oid, is_watchable, _, *shape, watcher = warehouse.query(_STATE, [str(table)])[0]
    identity = [oid, *shape]
    if is_watchable and watcher:
        writes, *versions = watcher
        identity += versions
        sql = f"select count(*), sum(writer) from {writes} where relation = {oid}"
    elif not is_watchable and warehouse.query(_HAS_FOREIGN_ROWS, [oid]):
        sql = f"select count(*), sum(hashtextextended(whole::text, 0)) from {table} as whole"
    else:
        # Each row carries the id of the transaction that wrote it, which is quicker to add up than
        # its values. A foreign table's rows carry none.
        writers = f"select xmin::text::numeric as id, count(*) as n from {table} group by xmin"
        sql = f"select sum(n), sum(n * id) from ({writers}) as writers"
    return repr([identity, warehouse.query(sql)])


def prepare_watching(warehouse: Warehouse, beside: Relation) -> None:
    shared = beside.replace_path(identifier=_NAME)
    name = literal(str(shared))
    if all(warehouse.query(f"select to_regclass({name}), to_regproc({name})")[0]):
        return
    body = f"""begin
        create table if not exists {shared} (
            relation oid, writer bigint, name text, primary key (relation, writer));
        begin
            create function {shared}() {_FUNCTION};
            revoke all on function {shared}() from public;
        exception when duplicate_function then null;
        end;
    exception when insufficient_privilege or feature_not_supported then null;
    end"""
    warehouse.create_alone(f"do {literal(body)}")


def watch(warehouse: Warehouse, table: Relation) -> None:
    oid, is_watchable, has_trigger, *_ = warehouse.query(_STATE, [str(table)])[0]
    if not is_watchable:
        return
    shared, name = table.replace_path(identifier=_NAME), literal(str(table.name))
    # This transaction's id stands for all that went before, on this table or one that it replaced.
    sql = f"""delete from {shared} where relation = {oid} or name = {name};
        insert into {shared} values ({oid}, txid_current(), {name})"""
    if not has_trigger:
        sql += f""";
        create trigger {_NAME} after insert or update or delete or truncate on {table}
            for each statement execute function {shared}();
        alter table {table} enable always trigger {_NAME}"""
    if refusal := attempt(warehouse, lambda: warehouse.execute(sql)):
        log.info("Reuse will scan %s, as it can't be watched: %s", table, refusal.message)
