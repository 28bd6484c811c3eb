select booked.total as booked, reported.total as reported
from (select sum(amount) as total from {{ ref('orders') }} where status <> 'returned') as booked
cross join (select sum(net_revenue) as total from {{ ref('daily_revenue') }}) as reported
where booked.total <> reported.total
