"""Queries on Postgres's catalog."""

from airflow_sqlbuild.warehouses.relation import Relation
from airflow_sqlbuild.warehouses.sqltext import literal


def _named(relation: Relation) -> str:
    """Return a condition on `c` (pg_class) and `n` (pg_namespace). Unquoted names fold."""

    def stored(name: str, quoted: bool) -> str:
        if name.startswith('"') and not quoted:
            return literal(name.strip('"'))
        return literal(name if quoted else name.lower()) + "::name"

    conditions = ["pg_table_is_visible(c.oid)"]
    if relation.schema and relation.include_policy.schema:
        conditions = [f"n.nspname = {stored(relation.schema, relation.quote_policy.schema)}"]
    if name := relation.identifier:
        conditions.append(f"c.relname = {stored(name, relation.quote_policy.identifier)}")
    return " and ".join(conditions)


def relations_sql(wanted: Relation) -> str:
    return f"""
        select n.nspname, c.relname,
            case c.relkind when 'v' then 'view' when 'm' then 'materialized_view' else 'table' end
        from pg_class c join pg_namespace n on n.oid = c.relnamespace
        where c.relkind in ('r', 'p', 'f', 'v', 'm') and {_named(wanted)}"""


def columns_sql(relation: Relation) -> str:
    """Describe columns as information_schema does, which is slow and omits materialized views."""
    return f"""
        select a.attname,
            case when t.typcategory = 'A' then 'ARRAY'
                when t.typtype = 'd' then format_type(t.typbasetype, null)
                when t.typnamespace <> 'pg_catalog'::regnamespace then 'USER-DEFINED'
                else format_type(t.oid, null) end,
            information_schema._pg_char_max_length(a.atttypid, a.atttypmod),
            information_schema._pg_numeric_precision(a.atttypid, a.atttypmod),
            information_schema._pg_numeric_scale(a.atttypid, a.atttypmod),
            format_type(a.atttypid, a.atttypmod)
        from pg_class c
        join pg_namespace n on n.oid = c.relnamespace
        join pg_attribute a on a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped
        join pg_type t on t.oid = a.atttypid
        where {_named(relation)}
        order by a.attnum"""


def family_sql(relation: Relation) -> str:
    """List a relation, then the views above it, each after all those that it reads."""
    return f"""
        with recursive family (oid, depth) as (
            select c.oid, 0
            from pg_class c join pg_namespace n on n.oid = c.relnamespace
            where {_named(relation)}
            union
            select r.ev_class, f.depth + 1
            from family f
            join pg_depend d on d.refclassid = 'pg_class'::regclass and d.refobjid = f.oid
                and d.classid = 'pg_rewrite'::regclass
            join pg_rewrite r on r.oid = d.objid and r.ev_type = '1' and r.ev_class <> f.oid
            where f.depth < 1000
        )
        select c.oid, n.nspname, c.relname, c.relkind, pg_get_userbyid(c.relowner),
            pg_has_role(c.relowner, 'usage'), depths.nearest = 1, c.relrowsecurity
                or c.relforcerowsecurity or exists (select from pg_policy where polrelid = c.oid)
        from (select oid, min(depth) as nearest, max(depth) from family group by oid) depths
        join pg_class c on c.oid = depths.oid
        join pg_namespace n on n.oid = c.relnamespace
        order by depths.max, c.oid"""


# The queries below return statements. They run under an empty search_path, so that every name in
# them comes out qualified.

_ROLE = "case {0} when 0 then 'public' else quote_ident(pg_get_userbyid({0})) end"
_GRANT_OPTION = "case when g.is_grantable then ' with grant option' end"

DEFINITIONS = """
    select c.oid, concat(
        ' with (' || array_to_string(c.reloptions, ', ') || ')',
        ' tablespace ' || quote_ident(t.spcname),
        ' as ', rtrim(pg_get_viewdef(c.oid), ';'),
        case when not c.relispopulated then ' with no data' end)
    from pg_class c left join pg_tablespace t on t.oid = c.reltablespace
    where c.oid = any(%(oids)s::oid[])"""

GRANTS = f"""
    select g.grantee, format('grant %%s on %%s to %%s%%s', g.privilege_type, c.oid::regclass,
        {_ROLE.format("g.grantee")}, {_GRANT_OPTION})
    from pg_class c, aclexplode(c.relacl) g
    where c.oid = %(oid)s and g.grantee <> c.relowner
    union all
    select g.grantee, format('grant %%s (%%I) on %%s to %%s%%s', g.privilege_type, a.attname,
        a.attrelid::regclass, {_ROLE.format("g.grantee")}, {_GRANT_OPTION})
    from pg_attribute a, aclexplode(a.attacl) g
    where a.attrelid = %(oid)s and not a.attisdropped"""

# A recreated view picks up default privileges that the old one may not have had.
REVOKES = f"""
    select distinct format('revoke all on %%s from %%s', c.oid::regclass,
        {_ROLE.format("g.grantee")})
    from pg_class c, aclexplode(c.relacl) g
    where c.oid = %(name)s::regclass and g.grantee <> c.relowner"""

TRIMMINGS = """
    select statement from (
        select 1, pg_get_indexdef(indexrelid) from pg_index where indrelid = %(oid)s
        union all
        select 1, pg_get_triggerdef(oid) from pg_trigger
        where tgrelid = %(oid)s and not tgisinternal
        union all
        select 1, pg_get_ruledef(oid) from pg_rewrite where ev_class = %(oid)s and ev_type <> '1'
        union all
        select 1, format('alter view %%s alter %%I set default %%s', adrelid::regclass, attname,
            pg_get_expr(adbin, adrelid))
        from pg_attrdef join pg_attribute on attrelid = adrelid and attnum = adnum
        where adrelid = %(oid)s
        union all
        select 2, format('comment on %%s %%s is %%L',
            case when objsubid > 0 then 'column' else o.type end, o.identity, description)
        from pg_description, pg_identify_object(classoid, objoid, objsubid) o
        where classoid = 'pg_class'::regclass and (objoid = %(oid)s
            or objoid in (select indexrelid from pg_index where indrelid = %(oid)s))
    ) as steps (step, statement) order by step"""

ROW_SECURITY = f"""
    select null, format('alter table %%s enable row level security', oid::regclass)
    from pg_class where oid = %(oid)s and relrowsecurity
    union all
    select null, format('alter table %%s force row level security', oid::regclass)
    from pg_class where oid = %(oid)s and relforcerowsecurity
    union all
    select polname, format('create policy %%I on %%s as %%s for %%s to %%s%%s%%s',
        polname, polrelid::regclass,
        case when polpermissive then 'permissive' else 'restrictive' end,
        case polcmd when 'r' then 'select' when 'a' then 'insert' when 'w' then 'update'
            when 'd' then 'delete' else 'all' end,
        (select string_agg({_ROLE.format("role")}, ', ') from unnest(polroles) role),
        ' using (' || pg_get_expr(polqual, polrelid) || ')',
        ' with check (' || pg_get_expr(polwithcheck, polrelid) || ')')
    from pg_policy where polrelid = %(oid)s"""

# Foreign keys that point at a table, and other tables' policies that read it or its views.
REFERRERS = """
    select n.nspname, c.relname, format('the foreign key %%I of %%s', conname, conrelid::regclass),
        format('alter table %%s drop constraint %%I', conrelid::regclass, conname),
        format('alter table %%s add constraint %%I %%s', conrelid::regclass, conname,
            pg_get_constraintdef(k.oid)), false
    from pg_constraint k
    join pg_class c on c.oid = k.conrelid join pg_namespace n on n.oid = c.relnamespace
    where k.contype = 'f' and k.confrelid = %(oid)s and k.conrelid <> k.confrelid
        and k.conparentid = 0
    union all
    select n.nspname, c.relname, format('the policy %%I of %%s', polname, polrelid::regclass),
        format('alter policy %%I on %%s%%s%%s', polname, polrelid::regclass,
            case when polqual is not null then ' using (false)' end,
            case when polwithcheck is not null then ' with check (false)' end),
        format('alter policy %%I on %%s%%s%%s', polname, polrelid::regclass,
            ' using (' || pg_get_expr(polqual, polrelid) || ')',
            ' with check (' || pg_get_expr(polwithcheck, polrelid) || ')'), true
    from pg_policy p
    join pg_class c on c.oid = p.polrelid join pg_namespace n on n.oid = c.relnamespace
    where p.polrelid <> %(oid)s and p.oid in (
        select objid from pg_depend where classid = 'pg_policy'::regclass
            and refclassid = 'pg_class'::regclass and refobjid = any(%(oids)s::oid[]))"""


def bookkeeping_table_sql(table: Relation, columns: str) -> str:
    """Open it to whoever can build in its schema, and fit it for a publication of all tables."""
    name = literal(str(table))
    body = f"""declare builder text; begin
        create table {table} ({columns});
        alter table {table} replica identity full;
        for builder in
            select {_ROLE.format("g.grantee")}
            from pg_class c join pg_namespace n on n.oid = c.relnamespace,
                aclexplode(coalesce(n.nspacl, acldefault('n', n.nspowner))) g
            where c.oid = to_regclass({name}) and g.privilege_type = 'CREATE'
        loop
            execute format('grant select, insert, update, delete on %s to %s', {name}, builder);
        end loop;
    exception when duplicate_table then null;
    end"""
    return f"do {literal(body)}"
