package com.example

import dev.ratelimit.spring.RateLimitExceededException
import dev.ratelimit.spring.RateLimited
import dev.ratelimit.spring.RateLimiters
import dev.ratelimit.spring.reactive.ReactiveReservations
import java.net.URI
import java.net.http.HttpClient
import java.net.http.HttpRequest
import java.net.http.HttpResponse
import kotlinx.coroutines.async
import kotlinx.coroutines.delay
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.yield
import org.assertj.core.api.Assertions.assertThat
import org.junit.jupiter.api.Test
import org.junit.jupiter.api.Timeout
import org.junit.jupiter.api.condition.EnabledIfSystemProperty
import org.springframework.beans.factory.annotation.Autowired
import org.springframework.beans.factory.annotation.Value
import org.springframework.boot.autoconfigure.SpringBootApplication
import org.springframework.boot.test.context.SpringBootTest
import org.springframework.stereotype.Service
import org.springframework.web.bind.annotation.GetMapping
import org.springframework.web.bind.annotation.RequestParam
import org.springframework.web.bind.annotation.RestController
import org.springframework.web.server.ServerWebExchange

@SpringBootApplication(proxyBeanMethods = false)
class App

@Service
open class Quotes {
    @RateLimited("1/h", key = ["header:User"])
    open suspend fun perUser(): String = "quote"

    @RateLimited("1/h", key = ["#symbol"], fallback = "suspending")
    open suspend fun first(symbol: String): String = symbol

    private suspend fun suspending(symbol: String, refusal: RateLimitExceededException): String {
        delay(1)
        return "$symbol refused by ${refusal.policy()}"
    }

    @RateLimited("1/h", fallback = "plain")
    open suspend fun second(symbol: String): String = symbol

    private fun plain(symbol: String): String = "old $symbol"

    @RateLimited("1/h", maxWait = "2h")
    open suspend fun queued(): String = "quote"

    @RateLimited("100/day, 1 concurrent", name = "tokens", cost = "10", actualCost = "#result")
    open suspend fun tokens(meanwhile: () -> Unit): Int {
        delay(1)
        meanwhile()
        return 40
    }
}

@RestController
open class Front(private val quotes: Quotes, private val limiters: RateLimiters) {
    @GetMapping("/later")
    open suspend fun later(): String {
        delay(5)
        return quotes.perUser()
    }

    @GetMapping("/handler")
    @RateLimited("1/h", key = ["header:User"])
    open suspend fun handler(): String {
        delay(5)
        return "quote"
    }

    @GetMapping("/settles")
    @RateLimited("100/day", name = "chat", key = ["global"])
    open suspend fun settles(exchange: ServerWebExchange): String {
        delay(5)
        ReactiveReservations.of(exchange, "chat").settle(30)
        return runCatching { limiters.reservation("chat") }.exceptionOrNull()?.message.orEmpty()
    }

    @GetMapping("/costs")
    @RateLimited("100/day", name = "answers", key = ["#text"], actualCost = "#result.length()")
    open suspend fun costs(@RequestParam text: String): String {
        delay(5)
        return text
    }
}

@Timeout(60)
@SpringBootTest(webEnvironment = SpringBootTest.WebEnvironment.RANDOM_PORT, properties = ["server.address=127.0.0.1"])
class SuspendTest(
    @param:Autowired private val quotes: Quotes,
    @param:Autowired private val limiters: RateLimiters,
    @param:Value("\${local.server.port}") private val port: Int,
) {
    private fun get(path: String, user: String = "ann"): HttpResponse<String> {
        val request = HttpRequest.newBuilder(URI("http://127.0.0.1:$port$path")).header("User", user).build()
        return HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString())
    }

    private fun statuses(path: String) = listOf("ann", "ann", "bob").map { get(path, it).statusCode() }

    private fun remaining(policy: String, key: String) = limiters.policy(policy).usage(key).quotas()[0].remaining()

    @Test
    fun afterASuspensionTheKeyIsStillTheCallers() {
        assertThat(statuses("/later")).containsExactly(200, 429, 200)
    }

    @Test
    fun aHandlerThatSuspendsIsLimited() {
        assertThat(statuses("/handler")).containsExactly(200, 429, 200)
    }

    @Test
    fun aHandlerThatSuspendsPaysItsTrueCostUnderTheKeyInItsArguments() {
        assertThat(get("/costs?text=seven77").body()).isEqualTo("seven77")

        assertThat(remaining("answers", "seven77")).isEqualTo(93)
    }

    @Test
    @EnabledIfSystemProperty(named = "web", matches = "webflux")
    fun aHandlerThatSuspendsGetsItsReservationFromTheExchange() {
        assertThat(get("/settles").body()).contains("ask ReactiveReservations")

        assertThat(remaining("chat", "global")).isEqualTo(70)
    }

    @Test
    fun aFallbackMaySuspendAndTakeTheExceptionOrNot(): Unit = runBlocking {
        assertThat(listOf(quotes.first("a"), quotes.first("a"))).containsExactly("a", "a refused by Quotes.first")
        assertThat(listOf(quotes.second("b"), quotes.second("b"))).containsExactly("b", "old b")
    }

    @Test
    fun aWaitLeavesTheThreadToOtherCoroutines(): Unit = runBlocking {
        quotes.queued()
        val waiting = async { quotes.queued() }

        yield()

        assertThat(waiting.isActive).isTrue()
        waiting.cancel()
    }

    @Test
    fun aSlotAndAnEstimateLastUntilTheFunctionReturns(): Unit = runBlocking {
        fun left() = limiters.policy("tokens").usage("global").quotas().map { it.remaining() }

        quotes.tokens { assertThat(left()).containsExactly(90L, 0L) }

        assertThat(left()).containsExactly(60L, 1L)
    }
}
